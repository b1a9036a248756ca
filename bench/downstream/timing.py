"""Times the variants of one model in one runtime, by the CPU time of this process."""

import time
from dataclasses import dataclass

from bench.downstream.runtimes import Runtime
from bench.downstream.variants import ORIGINAL, Variants
from bench.judge import TIMED_RUN, Array, Judge, is_close, sample_input

LEAST_TURNS = 3


@dataclass
class Timing:
    load: float
    inference: float = float("inf")


def time_variants(runtime: type[Runtime], variants: Variants, seconds: float) -> dict[str, Timing]:
    """The variants take turns, so that a slow spell slows them all, until each has had about
    `seconds`. Each keeps its least time. One that fails, or gives other
    outputs than the first, is left out."""
    judge = Judge(variants[ORIGINAL])
    feed = {value.name: sample_input(value, TIMED_RUN) for value in judge.inputs}
    expected: list[Array] = []
    loaded, timings = {}, {}
    for tool, path in variants.items():
        start = time.process_time()
        try:
            model = runtime(path)
            taken = time.process_time() - start
            outputs = model.run(feed)
        except Exception:  # The runtimes' exceptions share no narrower base.
            continue
        expected = expected or outputs
        if all(is_close(*pair, judge.tolerance) for pair in zip(outputs, expected, strict=True)):
            loaded[tool], timings[tool] = model, Timing(taken)
    end, turns = time.process_time() + seconds * len(loaded), 0
    while turns < LEAST_TURNS or time.process_time() < end:
        for tool, model in loaded.items():
            start = time.process_time()
            model.run(feed)
            timings[tool].inference = min(timings[tool].inference, time.process_time() - start)
        turns += 1
    return timings
