"""The check as the `regraft` command starts it. cli/python.c builds the arguments."""

from __future__ import annotations

import argparse
import json
import shlex
import signal
import subprocess
import sys
from typing import Any

from .._check import Check, engine, printable
from ..errors import ArgumentError, RegraftError
from .tool import Settings, as_list

# Python itself exits with 1.
DONE, ERROR, DIFFERENT = 0, 2, 3
_OTHER_PYTHON = (
    "to leave that Python alone: python3 -m venv DIR && DIR/bin/pip install onnx onnxruntime && "
    "export REGRAFT_PYTHON=DIR/bin/python"
)
# The options that the check reads, and that Python and the command spell differently.
_FLAGS = {"inputs": "input", "outputs": "output"}


class Command:
    """Regraft as a `Tool`. An option's value is True for a flag, or one or more texts."""

    def __init__(self, program: str, prefix: str) -> None:
        self.program, self.prefix = program, prefix

    def _run(self, *words: str) -> str:
        done = subprocess.run(
            [self.program, *words], capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            raise RegraftError(done.stderr.strip().removeprefix("regraft: error: "))
        return done.stdout

    def convert(self, model: Any, path: str) -> None:
        self._run("convert", "--external-data", "--", model, path)

    def optimize(self, model: Any, path: str, options: Settings) -> list[str]:
        words = [f"--report={path}.json"]
        for name, value in options.items():
            flag = "--" + _FLAGS.get(name, name).replace("_", "-")
            words += [flag] if value is True else [f"{flag}={text}" for text in as_list(value)]
        self._run("optimize", *words, "--", model, path)
        with open(f"{path}.json", "rb") as report:
            return list(json.load(report)["rules"])

    def builtin_rules(self) -> set[str]:
        rows = map(str.split, self._run("rules", "list").splitlines())
        return {row[1] for row in rows if len(row) > 1}

    def spell(self, option: str, value: Any = None) -> str:
        if option in ("check_dims", "check_inputs"):
            return f"--{self.prefix}{option.removeprefix('check_').removesuffix('s')}"
        flag = "--" + option.replace("_", "-")
        if value is True:
            return flag
        return " ".join(f"{flag} {shlex.quote(text)}" for text in as_list(value))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="regraft", exit_on_error=False)
    parser.add_argument("task", choices=["check", "survey", "bench"])
    parser.add_argument("models", nargs="+")
    parser.add_argument("--program", required=True)
    parser.add_argument("--optimized", action="store_true")
    parser.add_argument("--option", action="append", default=[])
    parser.add_argument("--answer", type=int)
    parser.add_argument("--check-input", "--input", action="append", default=[])
    parser.add_argument("--check-dim", "--dim", action="append", default=[])
    parser.add_argument("--check-runs", type=int, default=Check().runs)
    parser.add_argument("--check-rtol", type=float)
    parser.add_argument("--check-atol", type=float)
    parser.add_argument("--check-fill", default=Check().fill)
    parser.add_argument("--custom-lib")
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--as-written", action="store_true")
    parser.add_argument("--quiet", action="store_true")
    return parser.parse_args()


def _settings(given: argparse.Namespace) -> Check:
    dims = {}
    for text in given.check_dim:
        name, _, size = text.rpartition("=")
        if not name or not size.isdecimal():
            raise ArgumentError(f"{text!r} is not NAME=SIZE")
        dims[name] = int(size)
    return Check(
        runs=given.check_runs,
        rtol=given.check_rtol,
        atol=given.check_atol,
        fill=given.check_fill,
        custom_ops=given.custom_lib,
        dims=dims,
    ).with_inputs(given.check_input)


def _options(texts: list[str]) -> Settings:
    options: dict[str, Any] = {}
    for flag, has_value, value in (text.partition("=") for text in texts):
        name = f"{flag}s" if flag in _FLAGS.values() else flag.replace("-", "_")
        options[name] = [*options.get(name, ()), value] if has_value else True
    return {name: value for name, value in options.items() if name not in ("check", "trace")}


def _run(given: argparse.Namespace) -> int:
    check, options = _settings(given), _options(given.option)
    tool = Command(given.program, "" if given.task == "bench" else "check-")
    if given.task == "bench":
        limits = given.seconds, given.threads, not given.as_written
        print(engine("timing").bench(check, tool, given.models, *limits))
        return DONE
    if given.task == "survey":
        names, note = engine("overflow").overflows(check, tool, given.models[0], options)
        with open(given.answer, "wb") as answer:
            answer.writelines(name.encode() + b"\0" for name in names)
        if note and not given.quiet:
            print(printable(note))
        return DONE

    verdict = engine("verdict")
    result = verdict.compare(check, tool, *given.models, options if given.optimized else None)
    if not given.quiet or not result.ok or result.notes:
        print(result)
    if result.difference:
        path = verdict.save_inputs(result.difference)
        print(f"the inputs are saved; to use them again: --check-input {shlex.quote(path)}")
        return DIFFERENT
    return DONE if result.ok else ERROR


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files go
    try:
        return _run(_arguments())
    except (RegraftError, OSError, argparse.ArgumentError) as error:
        print(f"regraft: error: {printable(str(error))}", file=sys.stderr)
        if isinstance(error.__cause__, ModuleNotFoundError):
            print(f"regraft: hint: {_OTHER_PYTHON}", file=sys.stderr)
    except KeyboardInterrupt:
        pass
    return ERROR
