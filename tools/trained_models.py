"""Compare ortgo with ONNX Runtime on trained models and real input. docs/models.md describes the models.

build downloads or exports each model and records ONNX Runtime's answers. check and time first build what is missing.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

from trained import case, classical, compare, speech, text, timing, vision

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


def time(cases: list[Path], args: argparse.Namespace) -> int:
    ratios = []
    print(f"{'model':18} {'ortgo ms':>9} {'ORT ms':>9} {'ratio':>6} {'load ms':>8} {'ORT load':>8} {'allocs':>7}")
    for folder in cases:
        t = timing.measure(args.ortgo, folder, args.threads, args.rounds, args.seconds)
        ratios.append(t.ratio)
        latency = f"{t.ortgo_ms:9.3f} {t.reference_ms:9.3f} {t.ratio:6.2f}"
        load = f"{t.ortgo_load_ms:8.0f} {t.reference_load_ms:8.0f}"
        print(f"{folder.name:18} {latency} {load} {t.allocations:7.2g}", flush=True)
    print(f"geometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}, threads {args.threads}")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["build", "check", "time"])
    parser.add_argument("folder", type=Path, help="where the cases are kept")
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=[*RECIPES], metavar="MODEL", help="%(choices)s")
    parser.add_argument("--ortgo", default="ortgo", help="path of the ortgo binary")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="turns that each runtime gets when timing")
    parser.add_argument("--seconds", type=float, default=1.0, help="length of a turn")
    args = parser.parse_args()
    cases = [case.build(name, RECIPES, args.folder) for name in args.only]
    return 0 if args.mode == "build" else {"check": check, "time": time}[args.mode](cases, args)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as refusal:
        sys.exit(refusal.stderr.strip())
