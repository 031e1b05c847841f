"""Compare ortgo with ONNX Runtime on trained models and real input. docs/reference/models.md describes the models.

build downloads or exports each model and records ONNX Runtime's answers. check first builds what is missing.
tools/bench/peers.py times the cases.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from tools.models.trained import case, classical, compare, speech, text, vision

RECIPES = text.RECIPES | vision.RECIPES | speech.RECIPES | classical.RECIPES


def check(cases: list[Path], args: argparse.Namespace) -> int:
    failed = 0
    print(f"{'model':18} {'absolute':>9} {'relative':>9} {'allowed':>9}")
    for folder in cases:
        recipe = RECIPES[folder.name]
        try:
            absolute, relative = compare.largest_error(args.ortgo, folder, recipe, args.threads)
            passed, line = relative <= recipe.tolerance, f"{absolute:9.1e} {relative:9.1e} {recipe.tolerance:9.0e}"
        except subprocess.CalledProcessError as refusal:
            passed, line = False, refusal.stderr.strip()
        except ValueError as mismatch:
            passed, line = False, str(mismatch)
        failed += not passed
        print(f"{folder.name:18} {line}{'' if passed else '  FAILED'}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return int(failed > 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["build", "check"])
    parser.add_argument("folder", type=Path, help="where the cases are kept")
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=[*RECIPES], metavar="MODEL", help="%(choices)s")
    parser.add_argument("--ortgo", default="ortgo", help="path of the ortgo binary")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    cases = [case.build(name, RECIPES, args.folder) for name in args.only]
    return 0 if args.mode == "build" else check(cases, args)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as refusal:
        sys.exit(refusal.stderr.strip())
