"""Times two models in ONNX Runtime. They take turns, so that both meet the same disturbances."""

from __future__ import annotations

import math
import statistics
import time
from typing import Any

from .._check import BenchResult, Check, Timing
from ..errors import ArgumentError, CheckError
from .outline import Outline
from .runner import Refusal, Runner, shared_seeds
from .tool import Tool
from .trials import BENCH_WISHES, Search
from .verdict import workspace

_LEAST_TURNS = 6
# A turn repeats a quick model for about this long, in seconds, so that it meets warm caches.
_TURN = 0.002
_WARM_UPS = 3
_LOADS = 3
_SLOW_LOAD = 1.0


def _quartiles(samples: list[float]) -> tuple[float, float, float]:
    low, middle, high = statistics.quantiles(samples, n=4, method="inclusive")
    return low, middle, high


def _median_interval(samples: list[float]) -> tuple[float, float]:
    """Holds the true median with a confidence of 95%, whatever the distribution."""
    ordered, count = sorted(samples), len(samples)
    outside = max(0, math.floor(count / 2 - 0.98 * math.sqrt(count) - 0.5))
    return ordered[outside], ordered[-1 - outside]


def _load_seconds(runners: list[Runner]) -> list[float]:
    """The least of a few. It leaves both models loaded."""
    least = [math.inf] * len(runners)
    for _ in range(_LOADS):
        for index, runner in enumerate(runners):
            runner.close()
            start = time.perf_counter()
            runner.session()
            least[index] = min(least[index], time.perf_counter() - start)
        if max(least) > _SLOW_LOAD:
            break
    return least


def bench(
    check: Check, tool: Tool, models: list[Any], seconds: float, threads: int, optimizing: bool
) -> BenchResult:
    if not 0 <= seconds < math.inf:
        raise ArgumentError(f"seconds must be 0 or more, not {seconds}")
    with workspace(tool) as scratch:
        first, second = (Outline(model, tool, scratch) for model in models)
        seeds = shared_seeds(first, second)
        runners = [
            Runner(outline, check, seeds, optimizing=optimizing, threads=threads)
            for outline in (first, second)
        ]
        search = Search(check._replace(runs=1), first, second)
        finder = Runner(first, check, seeds, search.cuts) if search.cuts else runners[0]
        (trial,) = search.trials(finder, first.outputs, BENCH_WISHES)
        try:
            runners[1].run(second.outputs, trial.all_feeds)
        except Refusal as refusal:
            raise CheckError(f"ONNX Runtime runs only the first model: {refusal}") from None
        if any(runner.is_widened for runner in runners):
            raise CheckError("ONNX Runtime cannot run this bfloat16 model as it is")
        loads = _load_seconds(runners)
        calls = [(runner.session().run, runner.fitted(trial.all_feeds)) for runner in runners]

        def turn(index: int, repeats: int) -> float:
            run, feeds = calls[index]
            times = []
            for _ in range(repeats):
                start = time.perf_counter()
                run(None, feeds)
                times.append(time.perf_counter() - start)
            return statistics.median(times)

        slowest = max(min(turn(index, 1) for _ in range(_WARM_UPS)) for index in (0, 1))
        repeats = math.ceil(_TURN / slowest)
        samples: tuple[list[float], list[float]] = [], []
        deadline = time.perf_counter() + seconds
        while len(samples[0]) < _LEAST_TURNS or time.perf_counter() < deadline:
            for index in (1, 0) if len(samples[0]) % 2 else (0, 1):
                samples[index].append(turn(index, repeats))

    a, b = (Timing(load, *_quartiles(each)) for load, each in zip(loads, samples, strict=True))
    ratios = [one / other for one, other in zip(*samples, strict=True)]
    speedup = statistics.median(ratios)
    return BenchResult(a, b, speedup, _median_interval(ratios), len(ratios), trial.shapes())
