"""ortgo's latency beside ONNX Runtime's."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from trained.case import MODEL, data_sets, open_reference, read
from trained.compare import run_ortgo

WARM_UP_RUNS = 2
FEWEST_RUNS = 3
SETTLE_SECONDS = 0.2  # ONNX Runtime's workers go on spinning after a run


@dataclass(frozen=True)
class Timing:
    ortgo_ms: float
    reference_ms: float
    ratio: float
    ortgo_load_ms: float
    reference_load_ms: float
    allocations: float


def elapsed_ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def median_ms(work: Callable[[], object], seconds: float) -> float:
    for _ in range(WARM_UP_RUNS):
        work()
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(samples) < FEWEST_RUNS or time.perf_counter() < deadline:
        samples.append(elapsed_ms(work))
    return median(samples)


def measure(ortgo: str, case: Path, threads: int, rounds: int, seconds: float) -> Timing:
    """Time the first data set on each runtime in turn. The ratio is the median of the rounds' ratios."""
    data_set = data_sets(case)[0]
    start = time.perf_counter()
    session = open_reference(case / MODEL, threads)
    load_ms = 1e3 * (time.perf_counter() - start)
    feed = dict(zip((info.name for info in session.get_inputs()), read(data_set, "input"), strict=True))
    buffers = [np.empty_like(output) for output in read(data_set, "output")]
    if any(value.dtype == object for value in feed.values()):
        run = partial(session.run, None, feed)  # strings cannot be bound
    else:
        binding = session.io_binding()
        for name, value in feed.items():
            binding.bind_cpu_input(name, value)
        for info, buffer in zip(session.get_outputs(), buffers, strict=True):
            binding.bind_output(info.name, "cpu", 0, buffer.dtype, buffer.shape, buffer.ctypes.data)
        run = partial(session.run_with_iobinding, binding)

    flags = f"--threads={threads}", f"--duration={seconds}s", "--json"
    theirs, ours = [], []
    for _ in range(rounds):
        theirs.append(median_ms(run, seconds))
        time.sleep(SETTLE_SECONDS)
        ours.append(json.loads(run_ortgo(ortgo, "bench", data_set, *flags)))
    return Timing(
        ortgo_ms=median(report["p50_ms"] for report in ours),
        reference_ms=median(theirs),
        ratio=median(report["p50_ms"] / ms for report, ms in zip(ours, theirs, strict=True)),
        ortgo_load_ms=median(report["load_ms"] for report in ours),
        reference_load_ms=load_ms,
        allocations=max(report["allocs_per_run"] for report in ours),
    )
