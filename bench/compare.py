"""Compares Regraft with its peers, file to file: time, memory, nodes, size and correctness.

Models that FOLDER lacks are built or downloaded first. Results go to results.json, results.md and
results.svg in the output folder. Results that are already there stay until they are measured
again, and a peer's verdict is reused while its output has the same size.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from bench import report
from bench.judge import Judge, count_nodes
from bench.models import catalog
from bench.peers import PEERS, weights_file
from bench.process import Command, CommandError, Cost, measure, run
from bench.report import Result, Row
from tests.harness import REGRAFT

TOOLS = ["regraft", *PEERS]
NEAR_FASTEST = 1.5


def run_tool(tool: str, source: Path, target: Path, limit: float, weighed: bool = True) -> Cost:
    """Regraft is timed as a whole process, and a peer from the end of its imports.

    Weighing Regraft's memory takes a second process, whose start would count towards its time.
    """
    target.unlink(missing_ok=True)
    weights_file(target).unlink(missing_ok=True)
    if tool == "regraft":
        command: Command = [REGRAFT, "optimize", source, target, "--quiet"]
        return measure(command, limit) if weighed else Cost(run(command, limit), 0)
    printed = target.with_name("printed")
    cost = measure([sys.executable, "-m", "bench.peers", tool, source, target], limit, printed)
    return Cost(float(printed.read_text().split()[-1]), cost.peak_mib)


def size_on_disk(model: Path) -> int:
    return sum(path.stat().st_size for path in (model, weights_file(model)) if path.exists())


def contenders(tools: list[str], row: Row) -> list[str]:
    """Leaves out the peers that failed or were far from the fastest when last measured."""
    known = {peer: row["tools"][peer] for peer in PEERS if peer in row["tools"]}
    times = {peer: result.get("seconds", float("inf")) for peer, result in known.items()}
    bound = NEAR_FASTEST * min(times.values(), default=0)
    return [tool for tool in tools if tool not in times or times[tool] < bound]


def examine(target: Path, earlier: Result, judge: Judge | None) -> Result:
    size = size_on_disk(target)
    if earlier.get("bytes") == size and earlier["verdict"] != "unchecked":
        return earlier.copy()
    verdict = judge.verdict(target) if judge else "unchecked"
    return {"bytes": size, "nodes": count_nodes(target), "verdict": verdict}


def compare(source: Path, row: Row, options: argparse.Namespace) -> None:
    """Measures one model. The tools take turns, so that a slow minute slows them all."""
    tools = contenders(options.tools, row) if options.quick else options.tools
    judge = None if options.no_check else Judge(source)
    costs: dict[str, list[Cost]] = {tool: [] for tool in tools}
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        target = Path(scratch) / source.name
        for turn in range(options.repeat):
            for tool in list(costs):
                try:
                    costs[tool].append(run_tool(tool, source, target, options.limit, turn == 0))
                except CommandError as error:
                    row["tools"][tool] = {"verdict": str(error)}
                    del costs[tool]
                    continue
                if turn == 0:
                    earlier = row["tools"].get(tool, {}) if tool in PEERS else {}
                    row["tools"][tool] = examine(target, earlier, judge)
    for tool, runs in costs.items():
        row["tools"][tool]["seconds"] = statistics.median(cost.seconds for cost in runs)
        row["tools"][tool]["peak_mib"] = runs[0].peak_mib


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.compare", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where the models are kept")
    add("models", nargs="*", default=catalog.COMPARED, help="names, patterns or groups")
    add("--out", type=Path, default=Path("build/bench"), help="the output folder")
    add("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    add("--repeat", type=int, default=3, help="runs to take the median of")
    add("--limit", type=float, default=120, help="seconds after which a run is given up")
    add("--no-check", action="store_true", help="do not run the results in ONNX Runtime")
    add("--quick", action="store_true", help="rerun only the peers that were near the fastest")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    saved = options.out / "results.json"
    rows: dict[str, Row] = json.loads(saved.read_text()) if saved.exists() else {}
    for name in catalog.select(options.models):
        source = catalog.provide(name, options.folder)
        if name not in rows:
            rows[name] = {"nodes": count_nodes(source), "bytes": size_on_disk(source), "tools": {}}
        compare(source, rows[name], options)
        saved.write_text(json.dumps(rows, indent=1) + "\n")
        print(name, rows[name]["tools"], file=sys.stderr)
    tables = report.tables(rows)
    saved.with_suffix(".md").write_text(tables)
    report.draw_chart(rows, saved.with_suffix(".svg"))
    print(tables)


if __name__ == "__main__":
    main()
