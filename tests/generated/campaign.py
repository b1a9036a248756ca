"""Checks the graphs of many seeds, in child processes, since ONNX Runtime crashes on a few."""

import math
import multiprocessing
import random
import signal
import threading
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import onnx

from generated.generator import generate
from generated.oracle import CONVERTED, Case, Fault, optimize, without_opset
from generated.shrink import shrink
from harness import regraft

SECONDS_PER_SEED = 60

Failure = namedtuple("Failure", "data text")


@dataclass
class Outcome:
    checked: int = 0
    crashed: int = 0  # seeds on which ONNX Runtime crashed before Regraft had run
    fired: Counter = field(default_factory=Counter)
    excused: Counter = field(default_factory=Counter)  # how many graphs needed each excuse
    faults: dict = field(default_factory=dict)  # descriptions, by seed


def options_for(seed):
    """The options that Regraft gets for this seed's graph. The opset is for a run of its own."""
    rng = random.Random(f"options {seed}")
    return ["--inline-functions"] * (rng.random() < 0.3) + [f"--opset={rng.randint(7, 28)}"]


def describe(model, fault, options):
    text = f"{fault}\n{onnx.printer.to_text(model)}\nwith the options {options}"
    if fault.kind.endswith("fails"):
        return text
    if not fault.kind.startswith(CONVERTED):
        options = without_opset(options)
    exact = ["--exact"] * (fault.kind == "not exact")
    optimized, fired = optimize(model.SerializeToString(), *exact, *options)
    after = onnx.printer.to_text(onnx.load_from_string(optimized))
    return f"{text} becomes, by {dict(fired)},\n{after}"


def work(seeds, motifs, pipe):
    """Sends what is known of each seed so far, so that a crash leaves the right last word."""
    for seed in seeds:
        signal.alarm(SECONDS_PER_SEED)
        pipe.send((seed, None))
        options = options_for(seed)
        case = Case(generate(seed, motifs), options)
        data = case.model.SerializeToString()
        pipe.send((seed, Failure(data, "the check crashes or hangs")))
        try:
            pipe.send((seed, (case.check(), case.excuses)))
        except Fault as fault:
            pipe.send((seed, Failure(data, describe(case.model, fault, options))))
            small, fault = shrink(case.model, fault, options)
            pipe.send((seed, Failure(small.SerializeToString(), describe(small, fault, options))))


def last_words(seeds, motifs):
    """Yields each seed's result: the rules and excuses, a Failure, or None if it gave no graph."""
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
                if result is None:
                    outcome.crashed += 1
                elif isinstance(result, Failure):
                    outcome.faults[seed] = result.text
                    on_fault(seed, *result)
                else:
                    outcome.fired.update(result[0])
                    outcome.excused.update(result[1])

    size = math.ceil(len(seeds) / jobs)
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(follow, [seeds[at : at + size] for at in range(0, len(seeds), size)]))
    return outcome


def silent_rules(outcome):
    """The built-in rules that never fired. Merging equal things leaves no trace."""
    names = [line.split()[1] for line in regraft("rules", "list").stdout.splitlines()]
    return [name for name in names if name not in outcome.fired and not name.startswith("equal_")]
