"""Measures Regraft against what it should cost: a copy, a read, one thread, a tenth of the nodes.

Each figure is a ratio of medians, from runs that take turns. Models that FOLDER lacks are built
first. The tables go to stdout as Markdown.
"""

import argparse
import functools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.compare import run_tool, size_on_disk
from bench.models import awkward, catalog
from bench.peers import weights_file
from bench.process import Command, CommandError, Cost, measure, run
from bench.report import markdown
from tests.harness import REGRAFT

Lines = Iterator[list[str]]
Trial = Callable[[], Cost]

REST = 7  # seconds

PARTITION_RULES = """
composite silu: Mul(x, Sigmoid(x));
target npu: MatMul, Add, Mul, Transpose, Reshape, Softmax, silu;
"""


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.out = scratch / "out"
        self.out.mkdir()

    def model(self, name: str, suffix: str = ".onnx") -> Path:
        source = catalog.provide(name, self.options.folder)
        if suffix == ".onnx":
            return source
        converted = self.scratch / (name + suffix)
        if not converted.exists():
            run([REGRAFT, "convert", source, converted], self.options.limit)
        return converted

    def shape(self, name: str, size: int) -> Path:
        path: Path = self.options.folder / f"{name}_{size}.msgpack"
        if not path.exists():
            awkward.write_shape(name, size, self.scratch / path.name)
            (self.scratch / path.name).rename(path)
        return path

    def command(self, *words: str | Path) -> Trial:
        return lambda: measure(words, self.options.limit)

    def optimize(self, source: Path, *options: str) -> Trial:
        return self.command(
            REGRAFT, "optimize", source, self.out / source.name, "--quiet", *options
        )

    def clear(self) -> None:
        for path in self.out.iterdir():
            path.unlink()

    def runs(self, *trials: Trial) -> list[list[Cost]]:
        """Each trial starts with no earlier output to replace."""
        costs: list[list[Cost]] = [[] for _ in trials]
        for _ in range(self.options.repeat):
            for trial, runs in zip(trials, costs, strict=True):
                runs.append(trial())
                self.clear()
        return costs

    def medians(self, *trials: Trial) -> list[Cost]:
        return [median(runs) for runs in self.runs(*trials)]


def median(runs: list[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in runs),
        statistics.median(cost.peak_mib for cost in runs),
    )


def ratio(work: str, ours: float, base: float, unit: str = "s") -> list[str]:
    return [work, f"{ours:.4g} {unit}", f"{base:.4g} {unit}", f"{ours / base:.2f}"]


def heavy(bench: Bench) -> Lines:
    """Some hosts take back memory that has been free for two seconds, and return it slowly.

    Runs that just take turns fall into step with that. So each here follows either a rest, after
    which all memory is cold, or a run of its own, after which it is mostly warm.
    """
    source = bench.model("heavy_2.7gb")
    trials = bench.optimize(source), bench.command("cp", source, weights_file(source), bench.out)

    def rested(trial: Trial) -> Cost:
        time.sleep(REST)
        return trial()

    def repeated(trial: Trial) -> Cost:
        trial()
        bench.clear()
        return trial()

    for name, manner in ("after a rest", rested), ("straight after the same", repeated):
        ours, base = bench.medians(*(functools.partial(manner, trial) for trial in trials))
        yield ratio(f"heavy_2.7gb against `cp`, {name}", ours.seconds, base.seconds)
    yield ratio(
        "heavy_2.7gb, peak against its size", ours.peak_mib, size_on_disk(source) / 2**20, "MiB"
    )


def deep(bench: Bench) -> Lines:
    sources = [bench.model("deep_1m", suffix) for suffix in (".onnx", ".msgpack")]
    load_and_save = functools.partial(
        run_tool, "onnx", sources[0], bench.out / "a.onnx", bench.options.limit
    )
    base, *costs = bench.medians(load_and_save, *map(bench.optimize, sources))
    for source, cost in zip(sources, costs, strict=True):
        yield ratio(f"{source.name} against `onnx.load` + `onnx.save`", cost.seconds, base.seconds)
        yield ratio(
            f"{source.name}, peak against its size",
            cost.peak_mib,
            size_on_disk(source) / 2**20,
            "MiB",
        )


def threads(bench: Bench) -> Lines:
    source = bench.model("deep_1m")
    one, two = bench.medians(*(bench.optimize(source, "--threads", count) for count in "12"))
    yield ratio("deep_1m, one thread against two", one.seconds, two.seconds)
    serial = min(1.0, max(0.0, 2 * two.seconds / one.seconds - 1))
    yield ["The serial share that this implies", "", "", f"{serial:.2f}"]
    for cores in 8, 32:
        yield [
            f"Projected speed-up on {cores} cores",
            "",
            "",
            f"{1 / (serial + (1 - serial) / cores):.2f}",
        ]


def tiny(bench: Bench) -> Lines:
    commands: list[Command] = [
        [REGRAFT, "optimize", bench.shape("chain", 10), bench.out / "a.onnx", "--quiet"],
        [REGRAFT, "--version"],
    ]
    times = [[run(command, bench.options.limit) for command in commands] for _ in range(100)]
    ours, base = (1000 * statistics.median(column) for column in zip(*times, strict=True))
    yield ratio("Ten nodes against `--version`", ours, base, "ms")


def tenfold(bench: Bench, name: str, small: Path, large: Path) -> Lines:
    try:
        runs = bench.runs(bench.optimize(large), bench.optimize(small))
    except CommandError as error:
        yield [name, str(error), "", ""]
        return
    ours, base = map(median, runs)
    fastest = [min(cost.seconds for cost in costs) for costs in runs]
    yield ratio(f"{name}, ten times the nodes", ours.seconds, base.seconds)
    yield ratio("the same, fastest runs", fastest[0], fastest[1])
    yield ratio("the same, peak memory", ours.peak_mib, base.peak_mib, "MiB")


def growth(bench: Bench) -> Lines:
    yield from tenfold(bench, "deep_1m", bench.model("deep_100k"), bench.model("deep_1m"))
    for name in awkward.SHAPES:
        yield from tenfold(bench, name, bench.shape(name, 10**5), bench.shape(name, 10**6))


def huge(bench: Bench) -> Lines:
    small, large = bench.shape("chain", 10**6), bench.shape("chain", 10**7)
    yield from tenfold(bench, "A chain of ten million", small, large)


def partition_command(bench: Bench, source: Path) -> Trial:
    rules = bench.scratch / "partition.rules"
    rules.write_text(PARTITION_RULES)
    return bench.command(REGRAFT, "partition", source, bench.out / source.name, "--rules", rules)


def partition(bench: Bench) -> Lines:
    source = bench.model("deep_1m")
    ours, base = bench.medians(partition_command(bench, source), bench.optimize(source))
    yield ratio("deep_1m, `partition` against `optimize`", ours.seconds, base.seconds)


def opsets(bench: Bench) -> Lines:
    for name in "deep_1m", "heavy_2.7gb":
        source, targets = bench.model(name), ("11", "13", "23")
        trials = [bench.optimize(source, "--opset", target) for target in targets]
        base, *costs = bench.medians(bench.optimize(source), *trials)
        for target, cost in zip(targets, costs, strict=True):
            yield ratio(f"{name}, `--opset {target}` against none", cost.seconds, base.seconds)
            yield ratio("the same, peak memory", cost.peak_mib, base.peak_mib, "MiB")


SECTIONS: dict[str, Callable[[Bench], Lines]] = {
    section.__name__: section
    for section in (heavy, deep, threads, tiny, growth, partition, opsets, huge)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.targets", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where the models are kept")
    add(
        "--only", nargs="+", choices=SECTIONS, default=[name for name in SECTIONS if name != "huge"]
    )
    add("--repeat", type=int, default=3, help="runs to take the median of")
    add("--limit", type=float, default=60, help="seconds after which a run is given up")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        bench = Bench(options, Path(scratch))
        for name in options.only:
            try:
                table = markdown(["Work", "Cost", "Against", "Ratio"], SECTIONS[name](bench))
            except CommandError as error:
                sys.exit(f"{name}: {error}")
            print(f"## {name}\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
