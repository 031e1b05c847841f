"""Time ortgo at each precision beside the faster of ONNX Runtime and OpenVINO, and print the tables of the docs.

Run nothing else meanwhile. Both peers compute in float32. OpenVINO is also timed at its default precision, which is
bfloat16 where the processor has it.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from tools.bench.chart import chart
from tools.bench.table import number, row
from tools.bench.timing import SETTLE_SECONDS, bound_run, median_ms
from tools.cases.case import MODEL, data_sets, open_reference, read, run_ortgo

PRECISIONS = ("fp32", "tf32")


@dataclass(frozen=True)
class Race:
    """Median latencies in milliseconds."""

    peer: float
    peer_by_default: float | None
    ortgo: dict[str, float]


def openvino_run(case: Path, threads: int, float32: bool) -> Callable[[], object] | None:
    """Return a function that runs OpenVINO with the shapes known in advance, or None if it cannot run the case."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # so that it reports nothing
    import openvino

    inputs, core = read(data_sets(case)[0], "input"), openvino.Core()
    config = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    if float32:
        config["INFERENCE_PRECISION_HINT"] = "f32"
    try:
        model = core.read_model(case / MODEL)
        model.reshape({i: list(value.shape) for i, value in enumerate(inputs)})
        request = core.compile_model(model, "CPU", config).create_infer_request()
        request.infer([value.copy() for value in inputs])
    except RuntimeError:
        return None
    return lambda: request.infer(share_inputs=True, share_outputs=True)


def race(args: argparse.Namespace, case: Path, threads: int) -> Race:
    data_set = data_sets(case)[0]
    runs = {
        "onnxruntime": bound_run(open_reference(case / MODEL, threads), data_set),
        "openvino": openvino_run(case, threads, float32=True),
        "default": openvino_run(case, threads, float32=False) if args.default else None,
    }
    times: dict[str, list[float]] = {}
    for _ in range(args.rounds):
        for name, run in runs.items():
            if run:
                times.setdefault(name, []).append(median_ms(run, args.seconds))
                time.sleep(SETTLE_SECONDS if threads > 1 else 0)
        for precision in args.precisions:
            flags = f"--threads={threads}", f"--precision={precision}", f"--duration={args.seconds}s", "--json"
            report = json.loads(run_ortgo(args.ortgo, "bench", data_set, *flags))
            times.setdefault(precision, []).append(report["p50_ms"])
    ms = {name: median(turns) for name, turns in times.items()}
    peer = min(ms[name] for name in ("onnxruntime", "openvino") if name in ms)
    return Race(peer, ms.get("default"), {precision: ms[precision] for precision in args.precisions})


def ratios(result: Race, default: bool) -> list[float | None]:
    ours: list[float | None] = [ms / result.peer for ms in result.ortgo.values()]
    if default:
        ours.append(result.peer_by_default and min(result.ortgo.values()) / result.peer_by_default)
    return ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders in ONNX's test layout")
    parser.add_argument("--ortgo", default="ortgo", help="path of the ortgo binary")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--precisions", nargs="+", default=PRECISIONS)
    parser.add_argument("--default", action="store_true", help="add the fastest precision over OpenVINO's default")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each runtime gets")
    parser.add_argument("--seconds", type=float, default=1.0, help="length of a turn")
    parser.add_argument("--chart", type=Path, help="write the ratios at the first thread count to this SVG file")
    args = parser.parse_args()

    names = [*args.precisions, *["Over default"] * args.default]
    headings = [cell for threads in args.threads for cell in (f"Peer on {threads}, ms", *names)]
    print(row(["Case", *headings]), "|---" + "|--:" * len(headings) + "|", sep="\n")
    results: dict[str, list[Race]] = {}
    for case in args.cases:
        results[case.name] = [race(args, case, threads) for threads in args.threads]
        cells = [
            cell
            for result in results[case.name]
            for cell in (number(result.peer), *(f"{r:.2f}" if r else "" for r in ratios(result, args.default)))
        ]
        print(row([case.name, *cells]), flush=True)
    means = []
    for column in zip(*results.values(), strict=True):
        by_precision = zip(*(ratios(result, args.default) for result in column), strict=True)
        means += ["", *(f"**{geometric_mean(filter(None, values)):.2f}**" for values in by_precision)]
    print(row(["**geometric mean**", *means]))
    if args.chart:
        bars = {name: [ms / races[0].peer for ms in races[0].ortgo.values()] for name, races in results.items()}
        args.chart.write_text(chart(bars, args.precisions))


if __name__ == "__main__":
    main()
