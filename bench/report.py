"""Turns the results of a comparison into Markdown tables and a chart."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict

from bench.models import catalog
from bench.peers import PEERS


class Result(TypedDict, total=False):
    """What one tool made of one model. A run that failed has only a verdict."""

    verdict: str
    nodes: int
    bytes: int
    seconds: float
    peak_mib: float


class Row(TypedDict):
    nodes: int
    bytes: int
    tools: dict[str, Result]


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(line) + " |\n" for line in lines)


def peer_results(row: Row) -> list[Result]:
    return [row["tools"][peer] for peer in PEERS if "nodes" in row["tools"].get(peer, {})]


def node_share(row: Row) -> float | None:
    """Regraft's nodes over those of the best peer whose result is right."""
    counts = [result["nodes"] for result in peer_results(row) if result["verdict"] == "right"]
    ours = row["tools"].get("regraft", {}).get("nodes")
    return ours / min(counts) if ours and counts else None


def speedup(row: Row) -> float | None:
    """The time of the fastest peer, right or not, over Regraft's."""
    times = [result["seconds"] for result in peer_results(row)]
    ours = row["tools"].get("regraft", {}).get("seconds")
    return min(times) / ours if ours and times else None


def cell(result: Result, show: Callable[[Result], str]) -> str:
    verdict = result.get("verdict", "").split(":")[0]
    if "nodes" not in result:
        return verdict
    return show(result) if verdict == "right" else f"{show(result)} ({verdict})"


def table(
    rows: dict[str, Row],
    show: Callable[[Result], str],
    extras: dict[str, Callable[[Row], str]],
) -> str:
    tools = ["regraft", *PEERS]
    lines = [
        [name]
        + [cell(row["tools"].get(tool, {}), show) for tool in tools]
        + [extra(row) for extra in extras.values()]
        for name, row in rows.items()
    ]
    return markdown(["Model", *tools, *extras], lines)


def shown(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.3g}"


def means(rows: dict[str, Row]) -> str:
    lines = []
    for group in ["transformers", *catalog.COMPARED]:
        members = [rows[name] for name in catalog.select([group]) if name in rows]
        line = [group, str(len(members))]
        for ratio, worst in (node_share, max), (speedup, min):
            known = [value for value in map(ratio, members) if value]
            line += [shown(f(known) if known else None) for f in (statistics.geometric_mean, worst)]
        lines.append(line)
    return markdown(["Group", "Models", "Node share", "Worst", "Speed-up", "Worst"], lines)


def tables(rows: dict[str, Row]) -> str:
    sections = {
        "Geometric means": means(rows),
        "Nodes left, without Constant": table(
            rows,
            lambda result: str(result["nodes"]),
            {"Input": lambda row: str(row["nodes"]), "Share": lambda row: shown(node_share(row))},
        ),
        "Seconds": table(
            rows,
            lambda result: shown(result["seconds"]),
            {"Speed-up": lambda row: shown(speedup(row))},
        ),
        "Peak resident MiB": table(rows, lambda result: f"{result['peak_mib']:.0f}", {}),
        "File size in MB": table(
            rows,
            lambda result: f"{result['bytes'] / 1e6:.1f}",
            {"Input": lambda row: f"{row['bytes'] / 1e6:.1f}"},
        ),
    }
    versions = ", ".join(f"{peer} {version(peer)}" for peer in PEERS)
    return versions + "\n" + "".join(f"\n## {title}\n\n{text}" for title, text in sections.items())


def draw_chart(rows: dict[str, Row], path: Path) -> None:
    """Each tool's time, and the share of the input's nodes that it leaves where it is right."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1.2 + 0.25 * len(rows)), layout="constrained")
    time_axes, node_axes = figure.subplots(1, 2, sharey=True)
    for tool, marker in zip([*PEERS, "regraft"], "sv^Do", strict=True):
        results = [row["tools"].get(tool, {}) for row in rows.values()]
        shares = [
            100 * result["nodes"] / row["nodes"] if result.get("verdict") == "right" else None
            for result, row in zip(results, rows.values(), strict=True)
        ]
        times = [result.get("seconds") for result in results]
        time_axes.plot(times, list(rows), marker, label=tool, markersize=5)
        node_axes.plot(shares, list(rows), marker, markersize=5)
    time_axes.set(xscale="log", xlabel="Seconds, file to file", ylim=(len(rows), -1))
    node_axes.set(xlabel="Nodes left, % of the input's", xlim=(0, None))
    for axes in time_axes, node_axes:
        axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(PEERS) + 1, frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "regraft"}):
        figure.savefig(path, metadata={"Date": None})
