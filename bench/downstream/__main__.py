"""Compares what becomes of the original, of Regraft's output and of the peers' outputs.

Models that FOLDER lacks are built or downloaded first, and the peers' outputs are kept.
"""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from bench.downstream.runtimes import RUNTIMES
from bench.downstream.sections import FAILS, SECTIONS, Cell
from bench.downstream.variants import ORIGINAL, Tools
from bench.models import catalog
from bench.peers import PEERS
from bench.report import markdown

CONVERTERS = ["dynamic", "int4", "static", "float16"]


def shown(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if cell >= 1000 else f"{cell:.4g}"


def shares(rows: list[dict[str, Cell]], tool: str) -> list[float]:
    """The tool's figures over the original's, wherever there are both."""
    pairs = [(row.get(tool), row.get(ORIGINAL)) for row in rows]
    return [
        ours / base
        for ours, base in pairs
        if isinstance(ours, int | float) and isinstance(base, int | float) and ours * base > 0
    ]


def summary(results: dict[str, list[dict[str, Cell]]], tools: list[str]) -> Iterator[list[str]]:
    for measure, rows in results.items():
        found = [shares(rows, tool) for tool in tools]
        if any(found):
            cells = [
                f"{statistics.geometric_mean(s):.3f}; {max(s):.3f}" if s else "" for s in found
            ]
            yield [measure, str(len(found[0])), *cells]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.downstream", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where the models are kept")
    add("models", nargs="*", default=[*catalog.COMPARED, "other_exporters"], help="or groups")
    add("--only", nargs="+", choices=SECTIONS, default=[s for s in SECTIONS if s != "profile"])
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--runtimes", nargs="*", choices=RUNTIMES, default=list(RUNTIMES))
    add("--converters", nargs="+", choices=CONVERTERS, default=CONVERTERS)
    add("--transformer-optimizer", action="store_true", help="also count the ops that it fuses")
    add("--trial", action="append", default=[], help="also run Regraft so: --trial='--skip gemm'")
    add("--seconds", type=float, default=0.5, help="of inference for each file and runtime")
    add("--cache", type=Path, help="where the peers' outputs are kept (default: FOLDER/peers)")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    tools = Tools(options.peers, options.trial, options.cache or options.folder / "peers")
    results = defaultdict(list)
    print(markdown(["Model", "Measure", *tools.names], []), end="")
    for name in catalog.select(options.models):
        with tools.variants(catalog.provide(name, options.folder)) as variants:
            for section in options.only:
                for measure, row in SECTIONS[section](variants, options):
                    results[measure].append(row)
                    cells = [shown(row.get(tool, FAILS)) for tool in tools.names]
                    print("|", " | ".join([name, measure, *cells]), "|", flush=True)
    print("\nAs a share of the original's: the geometric mean; the worst.\n")
    print(markdown(["Measure", "Models", *tools.names[1:]], summary(results, tools.names[1:])))


if __name__ == "__main__":
    main()
