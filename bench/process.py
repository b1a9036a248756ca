"""Runs a command and measures it."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


class CommandError(Exception):
    """The command failed or ran out of time. The message says which."""


@dataclass
class Cost:
    seconds: float
    peak_mib: float


def run(command: Command, limit: float, output: Path | None = None) -> float:
    """The wall time of a command, which is killed after `limit` seconds."""
    with open(output or os.devnull, "wb") as stdout:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, process_group=0)
    # A wait with a timeout polls, which would blur short runs.
    alarm = threading.Timer(limit, os.killpg, (child.pid, signal.SIGKILL))
    alarm.start()
    try:
        errors = child.communicate()[1]
        seconds = time.perf_counter() - start
    finally:
        alarm.cancel()
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
    if seconds >= limit:
        raise CommandError(f"over {limit:g} s")
    if child.returncode != 0:
        raise CommandError("fails: " + errors.decode(errors="replace").strip().split("\n")[-1])
    return seconds


def measure(command: Command, limit: float, output: Path | None = None) -> Cost:
    """Time and peak resident memory. A direct child would inherit this process's own peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        seconds = run(["time", "--format=%M", "--output", report.name, *command], limit, output)
        return Cost(seconds, int(report.read()) / 1024)
