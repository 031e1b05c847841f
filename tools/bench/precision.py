"""Print what a precision costs in accuracy on trained models, beside ONNX Runtime's answers in float32.

The error is the norm of the first output's difference, as a part of its norm. The cosine is the lowest between two
vectors along the last axis. Agreement counts those whose largest element is in the same place, which is a
classifier's top class or a decoder's next token. A network that takes one image gets seeded crops of it.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tools.bench.table import row
from tools.cases.case import MODEL, Array, data_sets, open_reference, read, run_ortgo, write_data_set

CROPS_AT_ONCE = 25


def crops(images: Array, count: int, random: np.random.Generator) -> Array:
    """Return parts of the images, some of them mirrored, at the images' own size."""
    parts = []
    for _ in range(count):
        part, share = images[random.integers(len(images))], random.uniform(0.3, 1)
        for axis in (1, 2):
            size = part.shape[axis]
            start = random.uniform(0, 1 - share) * size
            part = part.take((start + np.arange(size) * share).astype(int), axis)
        parts.append(part[:, :, :: random.choice([1, -1])])
    return np.stack(parts)


def answers(case: Path, count: int, scratch: Path) -> Iterator[tuple[Path, Array]]:
    """Yield data sets, each with ONNX Runtime's first output."""
    inputs = read(data_sets(case)[-1], "input")
    if len(inputs) > 1 or inputs[0].ndim != 4 or len(inputs[0]) == 1:
        yield from ((data_set, read(data_set, "output")[0]) for data_set in data_sets(case))
        return
    session, random = open_reference(case / MODEL), np.random.default_rng(0)
    for path in case.glob(MODEL + "*"):
        (scratch / path.name).hardlink_to(path)
    for _ in range(count // CROPS_AT_ONCE):
        batch = crops(inputs[0], CROPS_AT_ONCE, random)
        write_data_set(scratch / "crops", [batch], [])
        yield scratch / "crops", session.run(None, {session.get_inputs()[0].name: batch})[0]


def compare(args: argparse.Namespace, case: Path) -> list[str]:
    gots, wants = [], []
    with tempfile.TemporaryDirectory(dir=case.parent) as scratch, tempfile.TemporaryDirectory() as out:
        for data_set, want in answers(case, args.crops, Path(scratch)):
            flags = f"--precision={args.precision}", f"--output-dir={out}", "--output-format=pb"
            run_ortgo(args.ortgo, "run", data_set, *flags)
            gots += list(read(Path(out), "output")[0].reshape(-1, want.shape[-1]).astype(np.float64))
            wants += list(want.reshape(-1, want.shape[-1]).astype(np.float64))
    pairs = list(zip(gots, wants, strict=True))
    error = np.linalg.norm(np.concatenate(gots) - np.concatenate(wants)) / np.linalg.norm(np.concatenate(wants))
    cosine = min(got @ want / np.linalg.norm(got) / np.linalg.norm(want) for got, want in pairs)
    agreed = sum(got.argmax() == want.argmax() for got, want in pairs)
    return [f"{error:.1e}", f"{cosine:.7f}", f"{agreed} of {len(pairs)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders that tools.models.trained_models has built")
    parser.add_argument("--ortgo", default="ortgo", help="path of the ortgo binary")
    parser.add_argument("--precision", default="tf32")
    parser.add_argument("--crops", type=int, default=100)
    args = parser.parse_args()
    print(row(["Model", "Error", "Lowest cosine", "Agreement"]), "|---|--:|--:|--:|", sep="\n")
    for case in args.cases:
        print(row([case.name, *compare(args, case)]), flush=True)


if __name__ == "__main__":
    main()
