"""Optimizing one model or many."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, overload

from . import _native
from ._check import Check
from ._models import Loaded, Path, Program, Source, load
from ._options import Options, encode
from .errors import RegraftError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import onnx_ir
    from onnx import ModelProto

_InMemory = TypeVar("_InMemory", bound="bytes | onnx_ir.Model | Program")

_SHARING_UNKNOWN = 0  # of `regraft_sharing`


class OpCounts(TypedDict):
    before: int
    after: int


class Report(TypedDict, total=False):
    """What `--report` writes. After a failure in a batch it has `input`, `output` and `error`."""

    input: str
    output: str
    error: str
    nodes_before: int
    nodes_after: int
    bytes_before: int
    bytes_after: int
    rounds: int
    threads: int
    freezable_inputs: int
    seconds: float
    phases: dict[str, float]
    ops: dict[str, OpCounts]
    rules: dict[str, int]
    notes: list[str]


@overload
def optimize(
    model: Source, output: Path, *, check: bool | Check = False, **options: Unpack[Options]
) -> Report: ...
@overload
def optimize(
    model: Path | ModelProto,
    output: None = None,
    *,
    check: bool | Check = False,
    **options: Unpack[Options],
) -> ModelProto: ...
@overload
def optimize(
    model: _InMemory,
    output: None = None,
    *,
    check: bool | Check = False,
    **options: Unpack[Options],
) -> _InMemory: ...
def optimize(
    model: Source,
    output: Path | None = None,
    *,
    check: bool | Check = False,
    **options: Unpack[Options],
) -> Any:
    """Optimizes a model, and leaves the argument as it is.

    That is a path, serialized ONNX, a ModelProto, an onnx_ir.Model or what torch.onnx.export
    returns. With `output`, saves the result there and returns the report. Without, returns the
    result in kind, and for a path as a ModelProto. With `check`, compares it with the original in
    ONNX Runtime first; if they differ, raises NotEqualError and replaces no file.
    """
    if output is not None:
        return _optimize_to_file(model, output, _SHARING_UNKNOWN, check, options)
    if checker := _checker(check):
        options = checker.surveyed(model, options)
    encoded, _, threads = encode(options)
    loaded = Loaded(model, threads)
    _native.optimize(loaded.handle, encoded, threads)
    result = loaded.take_back()
    if checker:
        checker.require(model, result, options)
    return result


def _checker(check: bool | Check) -> Check | None:
    return Check() if check is True else check or None


def _optimize_to_file(
    model: Source, output: Path, sharing: int, check: bool | Check, options: Options
) -> Report:
    if checker := _checker(check):
        options = checker.surveyed(model, options)
    encoded, weights, threads = encode(options)
    judge = (lambda path: checker.require(model, os.fsdecode(path), options)) if checker else None
    handle, path = load(model, threads), os.fsencode(output)
    report: Report = json.loads(
        _native.optimize_and_save(handle, path, encoded, weights, sharing, judge, threads)
    )
    return report


def _optimize_listed(
    source: str, output: str, sharing: int, check: bool | Check, options: Options
) -> Report:
    try:
        os.makedirs(os.path.dirname(output), exist_ok=True)
        return _optimize_to_file(source, output, sharing, check, options)
    except (RegraftError, OSError) as error:
        return {"input": source, "output": output, "error": str(error)}


def optimize_many(
    paths: Path | Iterable[Path],
    out_dir: Path,
    executor: Executor | None = None,
    *,
    check: bool | Check = False,
    **options: Unpack[Options],
) -> list[Report]:
    """Optimizes files and folders into `out_dir`, as `regraft batch` does.

    Returns a report for each model, in order. One that fails does not stop the rest: its report
    has an `error`. With an `executor`, each model is a task of its own, and the workers must see
    the files under the same absolute paths.
    """
    encoded, weights, threads = encode(options)
    inputs = tuple(map(os.fsencode, [paths] if isinstance(paths, str | os.PathLike) else paths))
    if executor is None and not check:
        batch = _native.run_batch(inputs, os.fsencode(out_dir), encoded, weights, threads)
        reports: list[Report] = json.loads(batch)["models"]
        return reports

    tasks: list[tuple[str, str, int]] = []
    _native.plan_batch(
        inputs,
        os.fsencode(out_dir),
        lambda a, b, sharing: tasks.append((_absolute(a), _absolute(b), sharing)),
    )
    if executor is None:
        return [_optimize_listed(*task, check, options) for task in tasks]
    futures = [executor.submit(_optimize_listed, *task, check, options) for task in tasks]
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def _absolute(path: bytes) -> str:
    return os.path.join(os.getcwd(), os.fsdecode(path))
