"""Checks the graphs of many seeds, in child processes, since ONNX Runtime crashes on a few."""

import math
import multiprocessing
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import onnx

from generated.generator import generate
from generated.oracle import Case, Fault, optimize
from generated.shrink import shrink
from harness import regraft

SECONDS_PER_SEED = 60


@dataclass
class Outcome:
    checked: int = 0
    fired: Counter = field(default_factory=Counter)
    faults: dict = field(default_factory=dict)  # by seed: the model's bytes and a description


def describe(model, fault):
    text = f"{fault}\n{onnx.printer.to_text(model)}"
    if fault.kind == "fails":
        return text
    optimized, fired = optimize(
        model.SerializeToString(), *["--exact"] * (fault.kind == "not exact")
    )
    after = onnx.printer.to_text(onnx.load_from_string(optimized))
    return f"{text}\nbecomes, by {dict(fired)},\n{after}"


def work(seeds, motifs, pipe):
    """Sends what is known of each seed so far, so that a crash leaves the right last word."""
    for seed in seeds:
        signal.alarm(SECONDS_PER_SEED)
        pipe.send((seed, None))
        case = Case(generate(seed, motifs))
        data = case.model.SerializeToString()
        pipe.send((seed, (data, "the check crashes or hangs")))
        try:
            pipe.send((seed, case.check()))
        except Fault as fault:
            pipe.send((seed, (data, describe(case.model, fault))))
            small, fault = shrink(case.model, fault)
            pipe.send((seed, (small.SerializeToString(), describe(small, fault))))


def last_words(seeds, motifs):
    """Yields each seed's result: the rules that fired, a fault, or None if it gave no graph."""
    context = multiprocessing.get_context("spawn")
    while seeds:
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=work, args=(seeds, motifs, sender), daemon=True)
        child.start()
        sender.close()
        latest = (seeds[0], None)
        try:
            while True:
                message = receiver.recv()
                if message[0] != latest[0]:
                    yield latest
                latest = message
        except EOFError:
            child.join()
        assert child.exitcode <= 0, f"the generator raised at seed {latest[0]}"
        yield latest
        seeds = seeds[seeds.index(latest[0]) + 1 :]


def run_campaign(seeds, motifs, jobs=1, on_fault=lambda seed, data, text: None):
    outcome, lock = Outcome(), threading.Lock()

    def follow(share):
        for seed, result in last_words(share, motifs):
            with lock:
                outcome.checked += result is not None
                if isinstance(result, Counter):
                    outcome.fired += result
                elif result:
                    outcome.faults[seed] = result[1]
                    on_fault(seed, *result)

    size = math.ceil(len(seeds) / jobs)
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(follow, [seeds[at : at + size] for at in range(0, len(seeds), size)]))
    return outcome


def silent_rules(outcome):
    """The built-in rules that never fired. Merging equal values leaves no trace."""
    names = [line.split()[1] for line in regraft("rules", "list").stdout.splitlines()]
    return [name for name in names if name not in outcome.fired and name != "equal_values"]
