"""ortgo's latency, load time and memory beside ONNX Runtime's."""

import json
import multiprocessing
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from tools.cases.case import MODEL, data_sets, open_reference, read, run_ortgo

WARM_UP_RUNS = 2
FEWEST_RUNS = 3
SETTLE_SECONDS = 0.2  # ONNX Runtime's workers go on spinning after a run
MIB = 1 << 20


@dataclass(frozen=True)
class Timing:
    ortgo_ms: float
    reference_ms: float
    ratio: float
    ortgo_load_ms: float
    reference_load_ms: float
    ortgo_mib: float
    ortgo_added_mib: float
    reference_mib: float
    arena_mib: float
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


def bound_run(session: Any, data_set: Path) -> Callable[[], object]:
    """Return a function that runs ONNX Runtime with its inputs and outputs bound."""
    feed = dict(zip((info.name for info in session.get_inputs()), read(data_set, "input"), strict=True))
    if any(value.dtype == object for value in feed.values()):
        return partial(session.run, None, feed)  # strings cannot be bound
    buffers = [np.empty_like(output) for output in read(data_set, "output")]
    binding = session.io_binding()
    for name, value in feed.items():
        binding.bind_cpu_input(name, value)
    for info, buffer in zip(session.get_outputs(), buffers, strict=True):
        binding.bind_output(info.name, "cpu", 0, buffer.dtype, buffer.shape, buffer.ctypes.data)

    def run(_alive: object = (feed, buffers)) -> None:
        session.run_with_iobinding(binding)

    return run


def status_mib(field: str) -> float:
    """Return a figure of this process's memory, or NaN outside Linux."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith(field)), float("nan"))


def reference_footprint(case: Path, threads: int) -> tuple[float, float]:
    """In a new process, return the time to load, and how far loading and running raise the peak above Python's."""
    before, start = status_mib("VmRSS"), time.perf_counter()
    session = open_reference(case / MODEL, threads)
    load_ms = 1e3 * (time.perf_counter() - start)
    median_ms(bound_run(session, data_sets(case)[0]), 0)
    return load_ms, status_mib("VmHWM") - before


def measure(ortgo: str, case: Path, threads: int, rounds: int, seconds: float) -> Timing:
    """Time the first data set on each runtime in turn. The ratio is the median of the rounds' ratios."""
    data_set = data_sets(case)[0]
    run = bound_run(open_reference(case / MODEL, threads), data_set)
    flags = f"--threads={threads}", f"--duration={seconds}s", "--json"
    theirs, ours = [], []
    for _ in range(rounds):
        theirs.append(median_ms(run, seconds))
        time.sleep(SETTLE_SECONDS)
        ours.append(json.loads(run_ortgo(ortgo, "bench", data_set, *flags)))
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        load_ms, mib = fresh.apply(reference_footprint, (case, threads))
    return Timing(
        ortgo_ms=median(report["p50_ms"] for report in ours),
        reference_ms=median(theirs),
        ratio=median(report["p50_ms"] / ms for report, ms in zip(ours, theirs, strict=True)),
        ortgo_load_ms=median(report["load_ms"] for report in ours),
        reference_load_ms=load_ms,
        ortgo_mib=median(report["peak_rss_bytes"] for report in ours) / MIB,
        ortgo_added_mib=median(report["peak_rss_bytes"] - report["start_rss_bytes"] for report in ours) / MIB,
        reference_mib=mib,
        arena_mib=ours[-1]["arena_bytes"] / MIB,
        allocations=median(report["allocs_per_run"] for report in ours),
    )
