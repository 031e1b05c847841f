"""Time every family of operators beside ONNX Runtime, at a small and a large size, and list the worst.

The cases are written on first use and kept, in ONNX's test layout. They take about 5 GB.
Delete a case's folder after changing its definition. Run nothing else meanwhile.
"""

import argparse
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from tools.bench.operator_cases import Node, cases
from tools.bench.table import number, row
from tools.bench.timing import bound_run, median_ms
from tools.cases.case import MODEL, data_sets, open_reference, run_ortgo, write_case


@dataclass(frozen=True)
class Result:
    name: str
    ortgo_ms: float
    reference_ms: float

    @property
    def ratio(self) -> float:
        return self.ortgo_ms / self.reference_ms

    def __str__(self) -> str:
        return row([self.name, number(1e3 * self.ortgo_ms), number(1e3 * self.reference_ms), f"{self.ratio:.2f}"])


def written(folder: Path, name: str, node: Node) -> Path:
    case = folder / name.replace("/", "-")
    if not data_sets(case):
        write_case(case, *node.build())
    return case


def reference_ms(case: Path, threads: int, seconds: float) -> float:
    """The session ends with this call, and with it the workers that would go on spinning."""
    return median_ms(bound_run(open_reference(case / MODEL, threads), data_sets(case)[0]), seconds)


def ortgo_ms(ortgo: str, case: Path, threads: int, seconds: float) -> float:
    flags = f"--threads={threads}", f"--duration={seconds}s", "--json"
    return float(json.loads(run_ortgo(ortgo, "bench", data_sets(case)[0], *flags))["p50_ms"])


def race(args: argparse.Namespace, name: str, case: Path) -> Result:
    """Keep each runtime's best turn. Only a case that looks slow gets more than one."""
    turns = partial(ortgo_ms, args.ortgo), reference_ms
    best = Result(name, float("inf"), float("inf"))
    for _ in range(args.rounds):
        ours, theirs = (turn(case, args.threads, args.seconds) for turn in turns)
        best = Result(name, min(best.ortgo_ms, ours), min(best.reference_ms, theirs))
        if best.ratio <= args.limit:
            break
    return best


def summarise(results: list[Result]) -> None:
    families = defaultdict(list)
    for result in results:
        families[result.name.partition("/")[0]].append(result)
    print("", row(["Family", "Cases", "Geometric mean", "Worst", "Ratio"]), "|---|--:|--:|---|--:|", sep="\n")
    for family, members in {**families, "**all**": results}.items():
        mean, worst = geometric_mean(r.ratio for r in members), max(members, key=lambda r: r.ratio)
        print(row([family, str(len(members)), f"{mean:.2f}", worst.name.partition("/")[2], f"{worst.ratio:.2f}"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the cases are kept")
    parser.add_argument("names", nargs="*", help="regular expressions for FAMILY/OPERATOR_VARIANT/SIZE; default all")
    parser.add_argument("--ortgo", default="ortgo", help="path of the ortgo binary")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.03, help="length of a turn")
    parser.add_argument("--rounds", type=int, default=3, help="most turns for a case that is above the limit")
    parser.add_argument("--limit", type=float, default=1.2, help="fail if a ratio stays above this")
    parser.add_argument("--write-only", action="store_true", help="write the cases and time nothing")
    args = parser.parse_intermixed_args()

    pattern = re.compile("|".join(args.names))
    chosen = {name: written(args.folder, name, node) for name, node in cases().items() if pattern.search(name)}
    if not chosen:
        parser.error(f"no case matches {pattern.pattern}")
    if args.write_only:
        return 0
    print(row(["Case", "ortgo, µs", "ONNX Runtime, µs", "Ratio"]), "|---|--:|--:|--:|", sep="\n")
    results = []
    for name, case in chosen.items():
        results.append(race(args, name, case))
        print(results[-1], flush=True)
    summarise(results)
    slow = [result.name for result in results if result.ratio > args.limit]
    print(f"\n{len(slow)} above {args.limit}", *slow)
    return int(bool(slow))


if __name__ == "__main__":
    raise SystemExit(main())
