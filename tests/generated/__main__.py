"""Optimizes random graphs and checks the results. Each fault is shrunk and saved under its seed."""

import argparse
import os
import sys
from pathlib import Path

from generated import motifs
from generated.campaign import run_campaign, silent_rules
from harness import BUILD


def main():
    parser = argparse.ArgumentParser(prog="python -m generated", description=__doc__)
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes")
    parser.add_argument("--out", type=Path, default=BUILD / "faults", help="where faults go")
    parser.add_argument("--motifs", nargs="+", default=motifs.SOURCES, help="folders of tests/")
    parser.add_argument("--test-data", type=Path, help="take the motifs from ONNX's test data")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    def save(seed, data, text):
        (options.out / f"{seed}.onnx").write_bytes(data)
        (options.out / f"{seed}.txt").write_text(text + "\n")
        print(seed, text.split("\n")[0], flush=True)

    seeds = range(options.first, options.first + options.count)
    data = options.test_data
    found = motifs.from_test_data(data) if data else motifs.collect(options.motifs)
    outcome = run_campaign(seeds, list(found), options.jobs, save)
    print(
        f"{outcome.checked} graphs, {outcome.fired.total()} rewrites, {len(outcome.faults)} faults"
    )
    print(f"{outcome.crashed} seeds gave no graph, as ONNX Runtime crashed on the original")
    print("Graphs in which some output needed an excuse:")
    for excuse, count in outcome.excused.most_common():
        print(f"{count:8}  {excuse}")
    print("Rules that never fired:", ", ".join(silent_rules(outcome)) or "none")
    return 1 if outcome.faults else 0


if __name__ == "__main__":
    sys.exit(main())
