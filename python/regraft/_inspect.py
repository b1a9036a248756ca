"""Converting, comparing and describing models."""

from __future__ import annotations

import json
import os
from typing import Any

from . import _native
from ._models import WEIGHTS, Path, Source, count, load
from .errors import NotEqualError


def convert(
    model: Source, output: Path, *, external_data: bool | None = None, threads: int | None = None
) -> None:
    """Saves the model in the format of `output`'s extension, and changes nothing else."""
    workers = count("threads", threads)
    _native.save(load(model, workers), os.fsencode(output), WEIGHTS[external_data], workers)


def hash(model: Source, *, threads: int | None = None) -> str:
    """The structural hash. Equal models have equal hashes, in any format."""
    workers = count("threads", threads)
    return _native.hash(load(model, workers), workers)


def assert_equal(
    a: Source,
    b: Source,
    *,
    ordered: bool = False,
    ignore_names: bool = False,
    threads: int | None = None,
) -> None:
    """Raises NotEqualError, an AssertionError, with the path to the first structural difference."""
    workers = count("threads", threads)
    _native.assert_equal(load(a, workers), load(b, workers), ordered, ignore_names, workers)


def equal(
    a: Source,
    b: Source,
    *,
    ordered: bool = False,
    ignore_names: bool = False,
    threads: int | None = None,
) -> bool:
    """Whether `assert_equal` would pass."""
    try:
        assert_equal(a, b, ordered=ordered, ignore_names=ignore_names, threads=threads)
    except NotEqualError:
        return False
    return True


def info(model: Source) -> dict[str, Any]:
    """What `regraft info --json` prints."""
    summary: dict[str, Any] = json.loads(_native.info(load(model)))
    return summary
