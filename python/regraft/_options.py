"""The keyword arguments of `optimize`, and their encoding for the library."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias, TypedDict

from . import _native
from ._models import WEIGHTS, count
from ._rules import RuleSource, compiled
from .errors import ArgumentError

Names: TypeAlias = str | Collection[str]
Shapes: TypeAlias = Mapping[str, Sequence[int | str]] | Names


class Options(TypedDict, total=False):
    """Each means what the command's option of that name does; see docs/python.md."""

    rules: RuleSource | None
    runtime: RuleSource | None
    no_builtin: bool
    skip: Names | None
    enable: Names | None
    exact: bool
    dtype: str | None
    convert_io: bool
    quantize: str | None
    block_size: int | None
    keep_float: Names | None
    opset: int | None
    input_shapes: Shapes | None
    dims: Mapping[str, int] | None
    freeze_inputs: bool
    keep: Names | None
    inputs: Names | None
    outputs: Names | None
    inline_functions: bool
    max_growth: int | str | None
    max_rewrites: int | None
    region_size: int | None
    verify: bool
    external_data: bool | None
    threads: int | None


# The fields of `regraft_options`, as the extension module reads them.
Encoded: TypeAlias = dict[str, object]


def listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def shape_texts(shapes: Shapes | None) -> list[str]:
    """As in "NAME:1,3,224,224". A lone input may go by None or the empty name."""
    if not isinstance(shapes, Mapping):
        return listed(shapes)
    return [
        (f"{name}:" if name else "") + ",".join(map(str, dims)) for name, dims in shapes.items()
    ]


def _encoded(names: Names | None) -> tuple[bytes, ...]:
    return tuple(map(os.fsencode, listed(names)))


def _growth(size: int | str | None) -> int:
    if size is None:
        return 0
    number = _native.parse_size(str(size))
    if number is None:
        raise ArgumentError(f"{size!r} is not a size such as 4096, '64KB' or '1.5GB'")
    return max(number, 1)  # 0 would ask for the default


def encode(options: Options) -> tuple[Encoded, int, int]:
    """The library's options, `regraft_weights` and the number of threads."""
    for name in options:
        if name not in Options.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
    encoded: Encoded = {
        "rules": compiled(options.get("rules")),
        "profile": compiled(options.get("runtime"), is_profile=True),
        "skip": _encoded(options.get("skip")),
        "enable": _encoded(options.get("enable")),
        "dtype": None if (dtype := options.get("dtype")) is None else os.fsencode(dtype),
        "convert_io": options.get("convert_io"),
        "quantize": os.fsencode(options.get("quantize") or "") or None,
        "block_size": count("block_size", options.get("block_size")),
        "keep_float": _encoded(options.get("keep_float")),
        "input_shapes": _encoded(shape_texts(options.get("input_shapes"))),
        "dims": _encoded([f"{name}={size}" for name, size in (options.get("dims") or {}).items()]),
        "keep": _encoded(options.get("keep")),
        "inputs": _encoded(options.get("inputs")),
        "outputs": _encoded(options.get("outputs")),
        "region_size": count("region_size", options.get("region_size")),
        "max_growth": _growth(options.get("max_growth")),
        "max_rewrites": count("max_rewrites", options.get("max_rewrites"), 2**63),
        "no_builtin": options.get("no_builtin"),
        "exact": options.get("exact"),
        "opset": count("opset", options.get("opset")),
        "verify": options.get("verify"),
        "freeze_inputs": options.get("freeze_inputs"),
        "inline_functions": options.get("inline_functions"),
    }
    return encoded, WEIGHTS[options.get("external_data")], count("threads", options.get("threads"))
