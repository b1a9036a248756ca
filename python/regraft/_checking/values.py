"""Elements for an input of a given role and shape."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from .roles import Role

FILLS = ("random", "ones", "zeros", "arange")

# "natural" follows the roles. The others are for a model that refuses that, or gives only NaNs:
# both have positive floats, with integers that are all 1, or 0 and 1 with masks inverted.
Style = Literal["natural", "ones", "bits"]
STYLES: tuple[Style, ...] = ("natural", "ones", "bits")

_MOST_PADDING = 3


class Setting(NamedTuple):
    """How to make an input in one run."""

    run: int
    fill: str
    style: Style
    scale: float
    past: int
    sequence: int


def _padding(rows: int, length: int) -> Any:
    """For each row. The first has none, and none is all padding."""
    return np.minimum(np.arange(rows) % (_MOST_PADDING + 1), max(0, length - 1))


def _mask(shape: tuple[int, ...], past: int) -> Any:
    """Pads at the end or, as a generator does, at the start of the cache."""
    rows, length = (shape[0] if len(shape) > 1 else 1), shape[-1]
    in_cache = 0 < past < length
    padding = _padding(rows, past + 1 if in_cache else length)[:, None]
    kept = np.arange(length) >= padding if in_cache else np.arange(length) < length - padding
    return kept.reshape(*shape[:-1][:1], *[1] * (len(shape) - 2), length)


def _integers(role: Role, shape: tuple[int, ...], setting: Setting, random: Any) -> Any:
    total = setting.past + setting.sequence
    if role.kind == "positions":
        return (setting.past + np.arange(shape[-1] if shape else 1)) % (role.bound or 2**31)
    if role.kind in ("lengths", "last"):
        padding = _padding(math.prod(shape), setting.sequence).reshape(shape)
        return total - 1 if role.kind == "last" else total - padding
    if role.dtype.kind == "b" and math.prod(shape) == 1:  # a switch: try both branches
        return setting.run % 2 == 0
    if role.bound:
        return random.integers(0, min(role.bound, np.iinfo(role.dtype).max), shape)
    if role.choices and math.prod(shape) == 1:
        choices = sorted(set(role.choices), reverse=True)
        choices += [choices[0] // 2 if choices[0] else 1]  # for the branch that none of them takes
        return choices[setting.run % len(choices)]
    if role.choices:
        return random.choice([*role.choices, 1], shape)
    if role.dtype.kind == "b":
        return random.integers(0, 2, shape)
    if role.dtype.itemsize == 1 and role.kind == "data":  # pixels, or quantized numbers
        return random.integers(np.iinfo(role.dtype).min, np.iinfo(role.dtype).max + 1, shape)
    return random.integers(1, 5 if role.kind == "size" else 10, shape)


def _random(role: Role, shape: tuple[int, ...], setting: Setting, random: Any) -> Any:
    if role.kind == "mask" and shape and setting.style != "ones":
        return _mask(shape, setting.past) ^ (setting.style == "bits")
    if role.dtype.kind == "O":
        return random.integers(0, 10, shape)
    if role.dtype.kind not in "biu":
        if role.kind == "size" or setting.style != "natural":
            return random.uniform(0.5, 1, shape)
        return random.standard_normal(shape) * setting.scale
    if setting.style == "natural":
        return _integers(role, shape, setting, random)
    return 1 if setting.style == "ones" else random.integers(0, 2, shape)


def make(role: Role, shape: tuple[int, ...], setting: Setting, seed: int) -> Any:
    random = np.random.default_rng((setting.run, seed))

    def tensor() -> Any:
        if setting.fill == "random":
            values = _random(role, shape, setting, random)
        elif setting.fill == "arange":
            values = np.arange(math.prod(shape)).reshape(shape) % (role.bound or 2**63 - 1)
        else:
            values = int(setting.fill == "ones")
        array = np.asarray(values).astype(str if role.dtype.kind == "O" else role.dtype)
        spread = np.broadcast_to(array, shape or array.shape).reshape(shape)
        return np.array(spread, role.dtype, order="C")

    return [tensor() for _ in range(3)] if role.is_sequence else tensor()
