"""Compare time and memory per sample at a case's own batch and at a multiple of it.

The batch lies along each input's first free axis. Where the model fixes it, name it as in `lstm:1`, and it is freed.
Run nothing else meanwhile.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from tools.bench.table import number, row
from tools.bench.timing import Timing, measure
from tools.cases.case import MODEL, data_sets, read, write_case


def batch_axis(info: onnx.ValueInfoProto, named: int | None) -> int | None:
    """Return the axis along which an input's samples lie, if it has any."""
    dims = info.type.tensor_type.shape.dim
    if named is not None:
        return named if named < len(dims) else None
    return next((axis for axis, dim in enumerate(dims) if dim.dim_value <= 0), None)


def write_multiple(case: Path, named_axis: int | None, factor: int, folder: Path) -> None:
    """Write a case whose samples are those of another, repeated."""
    model = onnx.load(case / MODEL)
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [info for info in model.graph.input if info.name not in constants]
    axes = [batch_axis(info, named_axis) for info in inputs]
    if all(axis is None for axis in axes):
        sys.exit(f"{case} has no free axis: name that of the batch, as in {case}:0")
    feed = {}
    for info, axis, value in zip(inputs, axes, read(data_sets(case)[0], "input"), strict=True):
        feed[info.name] = value if axis is None else np.concatenate([value] * factor, axis)
        if axis is not None:
            info.type.tensor_type.shape.dim[axis].dim_param = "samples"
    if named_axis is not None:
        del model.graph.value_info[:]
        for info in model.graph.output:
            for dim in info.type.tensor_type.shape.dim:
                dim.Clear()
    write_case(folder, model, feed)


def case_row(name: str, one: Timing, many: Timing, factor: int) -> str:
    def change(before: float, after: float) -> list[str]:
        return [f"{number(before)} / {number(after / factor)}", f"{after / factor / before:.2f}" if before else ""]

    return row(
        [
            name,
            *change(one.ortgo_ms, many.ortgo_ms),
            *change(one.arena_mib, many.arena_mib),
            f"{one.ortgo_mib:.0f} / {many.ortgo_mib:.0f}",
            f"{many.reference_mib:.0f}",
            f"{many.ratio:.2f}",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", help="folders in ONNX's test layout, each with an optional :AXIS")
    parser.add_argument("--ortgo", default="ortgo", help="path of the ortgo binary")
    parser.add_argument("--factor", type=int, default=10)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="turns that each runtime gets")
    parser.add_argument("--seconds", type=float, default=1.0, help="length of a turn")
    args = parser.parse_args()

    both, larger = f"x1 / x{args.factor}", f"x{args.factor}"
    headings = [f"ms per sample, {both}", "Change", f"Arena MiB per sample, {both}", "Change", f"Peak MiB, {both}"]
    headings += [f"ONNX Runtime's peak, {larger}", f"Time over ONNX Runtime's, {larger}"]
    print(row(["Case", *headings]), "|---" + "|--:" * len(headings) + "|", sep="\n")
    for argument in args.cases:
        path, _, axis = argument.partition(":")
        timings = []
        for factor in (1, args.factor):
            with TemporaryDirectory() as folder:
                write_multiple(Path(path), int(axis) if axis else None, factor, Path(folder))
                timings.append(measure(args.ortgo, Path(folder), args.threads, args.rounds, args.seconds))
        print(case_row(Path(path).name, timings[0], timings[1], args.factor), flush=True)


if __name__ == "__main__":
    main()
