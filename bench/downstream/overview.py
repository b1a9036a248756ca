"""One line for each model: its nodes, and how fast it runs in each runtime after each optimizer.

Times are the original's, and the others' as a share of that. Of the peers, the least and the
greatest share are given.
"""

import argparse
import functools
import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.downstream.runtimes import RUNTIMES
from bench.downstream.timing import Timing, time_variants
from bench.downstream.variants import ORIGINAL, OURS, Tools
from bench.judge import count_nodes
from bench.models import catalog
from bench.peers import PEERS
from bench.report import markdown

GROUPS = ["transformers", "corpus", "published", "varied", "other_exporters"]


@dataclass
class Outcome:
    nodes: dict[str, int]
    timings: dict[str, dict[str, Timing]]
    """By runtime, then by tool."""

    def best_peer_nodes(self) -> int:
        """Of the peers whose result is right in some runtime, or else the original's."""
        right = {tool for timings in self.timings.values() for tool in timings if tool in PEERS}
        return min((self.nodes[peer] for peer in right), default=self.nodes[ORIGINAL])

    def share(self, runtime: str, tool: str, field: str = "inference") -> float | None:
        timings = self.timings[runtime]
        if tool not in timings or ORIGINAL not in timings:
            return None
        return float(getattr(timings[tool], field) / getattr(timings[ORIGINAL], field))

    def peer_shares(self, runtime: str) -> list[float]:
        return [share for peer in PEERS if (share := self.share(runtime, peer))]


def measure(options: argparse.Namespace, name: str) -> Outcome:
    tools = Tools(options.peers, [], options.cache or options.folder / "peers")
    with tools.variants(catalog.provide(name, options.folder)) as variants:
        return Outcome(
            {tool: count_nodes(path) for tool, path in variants.items()},
            {key: time_variants(kind, variants, options.seconds) for key, kind in RUNTIMES.items()},
        )


def model_cells(outcome: Outcome) -> list[str]:
    counts = outcome.nodes[ORIGINAL], outcome.nodes[OURS], outcome.best_peer_nodes()
    cells = [f"{count:,}" for count in counts]
    for runtime, timings in outcome.timings.items():
        if ORIGINAL not in timings:
            cells += ["fails", "", ""]
            continue
        ours, peers = outcome.share(runtime, OURS), outcome.peer_shares(runtime)
        cells += [f"{1000 * timings[ORIGINAL].inference:.3g}", f"{ours:.2f}" if ours else "FAILS"]
        cells += [f"{min(peers):.2f} to {max(peers):.2f}" if peers else ""]
    return cells


def group_cells(outcomes: list[Outcome]) -> list[str]:
    def mean(share: Callable[[Outcome], float | None]) -> str:
        shares = list(filter(None, map(share, outcomes)))
        return f"{statistics.geometric_mean(shares):.2f}; {max(shares):.2f}" if shares else ""

    def runtime_cells(runtime: str) -> list[str]:
        return [
            mean(lambda outcome: outcome.share(runtime, OURS)),
            mean(lambda outcome: min(outcome.peer_shares(runtime), default=None)),
            mean(lambda outcome: outcome.share(runtime, OURS, "load")),
        ]

    nodes = mean(lambda outcome: outcome.nodes[OURS] / outcome.best_peer_nodes())
    return [str(len(outcomes)), nodes, *(cell for key in RUNTIMES for cell in runtime_cells(key))]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.downstream.overview", description=__doc__
    )
    add = parser.add_argument
    add("folder", type=Path, help="where the models are kept")
    add("models", nargs="*", default=GROUPS, help="names, patterns or groups")
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--seconds", type=float, default=0.5, help="of inference for each file and runtime")
    add("--jobs", type=int, default=1, help="models to time at once, each on a core")
    add("--cache", type=Path, help="where the peers' outputs are kept (default: FOLDER/peers)")
    options = parser.parse_args()

    names, outcomes = catalog.select(options.models), {}
    columns = [cell for key in RUNTIMES for cell in (f"{key}, ms", "Regraft", "Peers")]
    print(markdown(["Model", "Nodes", "Regraft", "Best peer", *columns], []), end="")
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for name, outcome in zip(
            names, pool.map(functools.partial(measure, options), names), strict=True
        ):
            outcomes[name] = outcome
            print("|", " | ".join([name, *model_cells(outcome)]), "|", flush=True)

    groups = {word: catalog.select([word]) for word in options.models} | {"all": names}
    rows = [
        [word, *group_cells([outcomes[name] for name in group])] for word, group in groups.items()
    ]
    columns = [cell for key in RUNTIMES for cell in (f"Time in {key}", "Best peer", "Time to load")]
    print("\nThe geometric mean; the worst. Nodes are a share of the best peer's.\n")
    print(markdown(["Group", "Models", "Nodes", *columns], rows))


if __name__ == "__main__":
    main()
