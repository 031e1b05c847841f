"""Print ortgo's load time and peak memory beside ONNX Runtime's, on folders of cases."""

import argparse
from pathlib import Path

from tools.bench.table import number, row
from tools.bench.timing import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders in ONNX's test layout")
    parser.add_argument("--ortgo", default="ortgo", help="path of the ortgo binary")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    print(row(["Case", "Load, ms", "Peak, MiB", "Allocations"]), "|---|--:|--:|--:|", sep="\n")
    for case in args.cases:
        t = measure(args.ortgo, case, args.threads, rounds=1, seconds=0.3)
        load = f"{number(t.ortgo_load_ms)} / {number(t.reference_load_ms)}"
        peak = f"{t.ortgo_mib:.0f} ({t.ortgo_added_mib:.0f}) / {t.reference_mib:.0f}"
        print(row([case.name, load, peak, f"{t.allocations:.2g}"]), flush=True)


if __name__ == "__main__":
    main()
