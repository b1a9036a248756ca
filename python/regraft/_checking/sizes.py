"""Sizes for the inputs' dynamic dims.

A model does not declare how its dims depend on each other. So `Dims.plans` lists the likely
relations, best first, and whoever runs the model finds out which one it accepts.
"""

from __future__ import annotations

import ast
import itertools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import ArgumentError
from .roles import Role

Dim = int | str
Shapes = dict[str, tuple[int, ...]]

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"floor": math.floor, "ceiling": math.ceil}
_FUNCTIONS |= {"ceil": math.ceil, "min": min, "max": max}


def _evaluate(tree: ast.expr, size_of: Callable[[str], int]) -> Any:
    match tree:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id=name):
            return size_of(name)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(left, size_of), _evaluate(right, size_of))
        case ast.Call(ast.Name(id=name), operands) if name.lower() in _FUNCTIONS:
            return _FUNCTIONS[name.lower()](*(_evaluate(each, size_of) for each in operands))
    raise ValueError("not arithmetic")


def _formula(dim: str) -> tuple[ast.expr, list[str]] | None:
    """The dim as arithmetic, such as "past + 1", and the names in that."""
    names: list[str] = []

    def note(name: str) -> int:
        names.append(name)
        return 1000 + len(names)

    try:
        tree = ast.parse(dim.strip(), mode="eval").body
        _evaluate(tree, note)
    except (SyntaxError, ValueError, TypeError, ZeroDivisionError):
        return None
    return None if isinstance(tree, ast.Name) else (tree, names)


class Rung(NamedTuple):
    """How large to make the dims."""

    batch: int
    length: int
    step: int = 0
    """From one length to the next. Unequal lengths expose most."""
    cache: int | None = None
    """By default it is one more length."""


class Plan(NamedTuple):
    """How the dims depend on each other."""

    sums: tuple[tuple[str, Dim, Dim], ...] = ()
    """Each is a dim and its two terms."""
    equal: bool = False
    """All lengths are."""
    fixed: tuple[tuple[str, int], ...] = ()


class Dims:
    """The dims of the inputs. One without a name goes by its place, as in "x[1]"."""

    def __init__(
        self, roles: Mapping[str, Role], shapes: Mapping[str, Sequence[int | None]]
    ) -> None:
        """`shapes` has the sizes that are settled, by input."""
        self.roles = roles
        self.known: dict[str, int] = {}
        self.of: dict[str, list[Dim]] = {}
        self.settled = shapes
        for name, role in roles.items():
            given = shapes.get(name, ())
            declared = role.dims if role.dims is not None else [None] * len(given)
            self.of[name] = [
                f"{name}[{axis}]" if dim is None else dim for axis, dim in enumerate(declared)
            ]
            for axis, dim in enumerate(self.of[name]):
                size = given[axis] if axis < len(given) else None
                if isinstance(dim, str) and size is not None:
                    self.known[dim] = size
                elif isinstance(dim, str) and axis in role.required:
                    self.known.setdefault(dim, role.required[axis])

        named = [dim for dims in self.of.values() for dim in dims if isinstance(dim, str)]
        self.formulas = {dim: found for dim in named if (found := _formula(dim))}
        terms = [self.formulas[dim][1] if dim in self.formulas else [dim] for dim in named]
        self.names = list(dict.fromkeys(itertools.chain.from_iterable(terms)))
        self.batches = self._batches()
        self.caches = self._caches()
        if self._sequence() is None:  # then nothing is there to append
            self.caches = []
        self.sequence = self._sequence() or 1

    def pin(self, sizes: Mapping[str, int]) -> None:
        for name, size in sizes.items():
            if name not in self.names and name not in self.formulas:
                have = ", ".join(self.names) or "none"
                raise ArgumentError(f"no input has a dynamic dim {name!r}; they have {have}")
            if size < 0 or self.known.setdefault(name, size) != size:
                fixed = f": it is {self.known[name]}" if size >= 0 else ""
                raise ArgumentError(f"the dim {name!r} cannot be {size}{fixed}")

    def _batches(self) -> list[str]:
        called = [name for name in self.names if "batch" in name.lower()]
        leading = [dims[0] for dims in self.of.values() if dims]
        found = [
            name
            for name in self.names
            if name in called or (name in leading and (not called or name.endswith("[0]")))
        ]
        # A recurrent state or a stacked cache has a fixed count first, and then the batch.
        stacks = [dims for dims in self.of.values() if len(dims) > 2 and isinstance(dims[0], int)]
        elsewhere = [dim for dims in self.of.values() if dims not in stacks for dim in dims]
        seconds = [dims[1] for dims in stacks if found and dims[1] not in elsewhere]
        return found + [name for name in self.names if name in seconds]

    def _caches(self) -> list[Dim]:
        found = [
            self.of[name][role.growing_axis]
            for name, role in self.roles.items()
            if role.growing_axis is not None and role.kind == "data"
        ]
        return [dim for dim in found if dim not in self.batches] or [
            dim
            for name, dims in self.of.items()
            for dim in dims
            if dim in self.names and dim not in self.batches and self.roles[name].kind == "data"
            if any(word in f"{name} {dim}".lower() for word in ("past", "cache"))
        ]

    def _sequence(self) -> Dim | None:
        """The length of the new tokens: that of their positions, their ids or their vectors."""
        found = []
        for name, role in self.roles.items():
            dims = [dim for dim in self.of[name] if dim not in self.batches]
            is_cache = any(dim in self.caches for dim in dims if isinstance(dim, str))
            if len(self.of[name]) < 2 or not dims or role.kind not in ("data", "positions"):
                continue
            if not is_cache and (role.growing_axis is None or not self.caches):
                fixed = dims[0] if len(dims) < len(self.of[name]) else dims[1]
                length = next((dim for dim in dims if isinstance(dim, str)), fixed)
                found.append(((role.kind == "data", role.dtype.kind == "f"), length))
        return min(found, key=lambda each: each[0])[1] if found else None

    def free_lengths(self) -> list[str]:
        return [name for name in self.names if name not in self.batches and name not in self.known]

    def plans(self) -> list[Plan]:
        masks = [dims for name, dims in self.of.items() if self.roles[name].kind == "mask"]
        others = [dims for name, dims in self.of.items() if self.roles[name].kind != "mask"]
        # Formulas too: some exporters write "past + 1" for a mask of any length.
        totals = [
            dim
            for dim in [*self.names, *self.formulas]
            if any(dims[-1:] == [dim] for dims in masks) and not any(dim in each for each in others)
        ]
        sums = tuple((dim, cache, self.sequence) for cache in self.caches[:1] for dim in totals)
        free = self.free_lengths()
        plans = [Plan(sums), Plan(sums, equal=True), Plan(equal=True)]
        if len(sums) > 1:  # an encoder's mask beside the decoder's
            plans += [Plan((one,), equal=True) for one in sums]
        if self.caches and self.sequence in free:  # one token at a time, or the first call only
            single = ((str(self.sequence), 1),)
            plans += [Plan(sums, True, fixed=single), Plan((), True, fixed=single)]
            plans += [Plan(sums, True, fixed=tuple((str(dim), 0) for dim in self.caches))]
        if len(free) <= 4:
            for total in free:
                rest = [dim for dim in free if dim != total]
                plans += [Plan(((total, *two),)) for two in itertools.combinations(rest, 2)]
        return list(dict.fromkeys(plans))

    def sizes(self, rung: Rung, plan: Plan) -> dict[Dim, int]:
        """A size for each dynamic dim."""
        sizes: dict[Dim, int] = {}
        lengths = itertools.count(rung.length, 0 if plan.equal else rung.step)
        totals = [total for total, _, _ in plan.sums]
        for name in self.names:
            if name in self.batches:
                sizes[name] = rung.batch
            elif name not in self.caches and name not in totals:
                sizes[name] = next(lengths)
        cache = next(lengths) if rung.cache is None else rung.cache
        cache = next((self.known[dim] for dim in self.known if dim in self.caches), cache)
        sizes.update((dim, cache) for dim in self.caches if dim in self.names)
        sizes.update(plan.fixed)
        sizes.update(self.known.items())

        sums = list(plan.sums)
        for dim, (tree, names) in self.formulas.items():
            if dim not in self.known:
                continue
            if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add) and names:
                sums.append((dim, names[0], int(_evaluate(tree.right, sizes.__getitem__))))
        for total, first, second in sums:
            self._add_up(sizes, total, first, second)
        for dim, (tree, _) in self.formulas.items():
            try:
                sizes.setdefault(dim, max(0, int(_evaluate(tree, sizes.__getitem__))))
            except ZeroDivisionError:
                sizes[dim] = 0
        return sizes

    def _add_up(self, sizes: dict[Dim, int], total: str, first: Dim, second: Dim) -> None:
        """Makes `total = first + second` hold, by changing those that are not settled."""
        a, b = (dim if isinstance(dim, int) else sizes.get(dim, 1) for dim in (first, second))
        is_free = [isinstance(dim, str) and dim not in self.known for dim in (first, second)]
        if total not in self.known:
            sizes[total] = a + b
        elif is_free[0]:
            if is_free[1]:
                b = sizes[second] = min(b, sizes[total])
            alike = self.caches if first in self.caches else [first]
            sizes.update((dim, max(0, sizes[total] - b)) for dim in alike if isinstance(dim, str))
        elif is_free[1]:
            sizes[second] = max(0, sizes[total] - a)

    def shapes(self, sizes: Mapping[Dim, int]) -> Shapes:
        shapes = {}
        for name, dims in self.of.items():
            chosen = [dim if isinstance(dim, int) else sizes[dim] for dim in dims]
            given = self.settled.get(name, chosen)
            shapes[name] = tuple(
                chosen[axis] if size is None else size for axis, size in enumerate(given)
            )
        return shapes
