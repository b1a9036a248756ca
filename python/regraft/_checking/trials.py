"""Finds inputs that the original model accepts, and keeps what it computes from them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._check import Check, shapes_of, shapes_text
from ..errors import ArgumentError, CheckError, OutOfMemoryError
from . import values
from .outline import Outline
from .roles import declared_dims, role_of
from .runner import Feeds, Refusal, Runner
from .sizes import Dims, Plan, Rung
from .tolerance import arrays_in


class Wish(NamedTuple):
    """What one run should be like. A model that refuses it gets the sizes of the first run."""

    rungs: list[Rung]
    scale: float = 1.0
    is_large: bool = False


# Small sizes, large ones, large numbers, and then the least of both with an empty cache.
CHECK_WISHES = [
    Wish([Rung(2, 5, 1)]),
    Wish([Rung(3, 67, 3), Rung(3, 64, 32), Rung(1, 64, 32), Rung(3, 17, 1)], is_large=True),
    Wish([Rung(1, 9, 2), Rung(1, 16, 8)], 30.0),
    Wish([Rung(1, 1, 0, cache=0), Rung(1, 1), Rung(2, 2)], 0.001),
]
_FIRST_CALL = Rung(2, 16, 1, cache=0)
BENCH_WISHES = [Wish([Rung(1, 128), Rung(1, 64)])]

# For a model that needs its sizes to be larger, or multiples of something.
_LADDER = [Rung(2, 8, 8), Rung(1, 8), Rung(2, 32, 32), Rung(2, 1), Rung(1, 1), Rung(3, 3)]
_LADDER += [Rung(1, length) for length in (64, 224, 256, 512, 1024, 4096)]
_MOST_HINTS = 40
_MOST_BLANK_RUNS = 6
_FEW_ELEMENTS = 1024  # where only the batch can grow, it does if the inputs have no more
_MOST_ELEMENTS = 1 << 24


class Trial(NamedTuple):
    feeds: Feeds
    expected: dict[str, Any]
    scale: float
    """Of the generated floats."""
    all_feeds: Feeds
    """With the inner values at which the second model was cut, as the original computes them."""
    has_random_cache: bool

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return shapes_of(self.feeds)


class _Choice(NamedTuple):
    rung: Rung
    plan: Plan
    style: values.Style
    scale: float = 1.0


def _by_name(given: Mapping[str, Any] | None, names: Sequence[str]) -> dict[str, Any]:
    """A lone input may go by None or the empty name."""
    found = {name or (names[0] if len(names) == 1 else ""): v for name, v in (given or {}).items()}
    for name in found.keys() - names:
        raise ArgumentError(f"the model has no input {name!r}; it has {', '.join(names)}")
    return found


def _finite_share(outputs: Mapping[str, Any]) -> float:
    """0 if there is nothing to compare."""
    arrays = arrays_in(list(outputs.values()))
    finite = sum(np.isfinite(a).sum() if a.dtype.kind == "f" else a.size for a in arrays)
    return float(finite) / max(1, sum(array.size for array in arrays))


class Search:
    """`other` is the second model, whose inputs may have more of their sizes fixed."""

    def __init__(self, check: Check, original: Outline, other: Outline) -> None:
        if check.runs < 1:
            raise ArgumentError(f"runs must be at least 1, not {check.runs}")
        if check.fill not in values.FILLS:
            raise ArgumentError(f"fill must be random, ones, zeros or arange, not {check.fill!r}")
        self.check, self.outline = check, original
        self.cuts = [
            n for n in other.inputs if n not in original.inputs and n not in other.constants
        ]
        for name in [name for name in self.cuts if name not in original.producers]:
            raise CheckError(f"the first model has no value {name!r}, which the second takes")
        self.given = _by_name(check.inputs, list(original.inputs))
        shapes = _by_name(check.shapes, list(original.inputs))
        for name in [name for name, shape in shapes.items() if min(shape, default=0) < 0]:
            raise ArgumentError(f"the shape for {name!r} has a negative size")
        shapes |= {name: a.shape for name, a in self.given.items() if hasattr(a, "shape")}
        self.wanted = [
            name
            for name in original.inputs
            if name not in self.given and name not in original.constants
        ]
        roles = {}
        for name in [*self.wanted, *self.given]:
            role = role_of(original, name)
            if name in other.inputs and (dims := declared_dims(other.inputs[name])) is not None:
                pinned = [dim if isinstance(dim, int) else None for dim in dims]
                shapes.setdefault(name, pinned)
            if role and (role.dims is not None or name in shapes):
                roles[name] = role
            elif name in self.wanted:
                raise CheckError(
                    f"cannot make up the input {name!r}, whose {'rank' if role else 'dtype'} is "
                    f"not declared: give it with {original.tool.spell('check_inputs')}"
                )
        self.dims = Dims(roles, shapes)
        self.dims.pin(check.dims or {})
        # A cache holds the model's own values, whose scale is no matter of choice.
        self.scaled = [
            name
            for name in self.wanted
            if roles[name].dtype.kind == "f" and roles[name].kind == "data"
            if check.fill == "random" and not set(self.dims.of[name]) & set(self.dims.caches)
        ]
        self.first_refusal = ""
        self.shortage: OutOfMemoryError | None = None

    def _hinted_rungs(self) -> Iterator[Rung]:
        """A dim may be dynamic in name only. Then the graph's constants tend to hold its size."""
        counts: Counter[int] = Counter()
        for name, tensor in self.outline.constants.items():
            counts.update([*tensor.dims, *self.outline.integers(name, 8)])
        hints = sorted((size for size in counts if 1 < size <= 4096), key=counts.__getitem__)
        sizes = {size * factor for size in hints[:_MOST_HINTS] for factor in (1, 2)}
        for size in sorted(sizes):
            yield Rung(1 if self.dims.free_lengths() else size, size)

    def _first_choices(self, wish: Wish) -> Iterator[_Choice]:
        plans = self.dims.plans()
        for rung in wish.rungs + _LADDER:
            for style in values.STYLES if self.check.fill == "random" else values.STYLES[:1]:
                yield from (_Choice(rung, plan, style) for plan in plans)
        for rung in self._hinted_rungs():
            yield from (_Choice(rung, plan, "natural") for plan in plans[:3])

    def _later_choices(self, wish: Wish, first: _Choice, lap: int) -> Iterator[_Choice]:
        liked, known = wish.rungs[0], first.rung
        rungs = [liked._replace(batch=liked.batch + lap, length=liked.length + lap), *wish.rungs]
        rungs.append(liked._replace(cache=0))  # a switch may have turned the cache off
        if wish.is_large:
            rungs = [rung for rung in rungs if rung.length > known.length]
            rungs.append(known._replace(batch=2, length=2 * known.length))
            # A small size may have been accepted only because it broadcasts.
            rungs += [rung for rung in self._hinted_rungs() if rung.length > known.length]
            shapes = self.dims.shapes(self.dims.sizes(known, first.plan)).values()
            if not self.dims.free_lengths() and sum(map(math.prod, shapes)) <= _FEW_ELEMENTS:
                rungs.insert(0, known._replace(batch=liked.length))
        rungs += [known._replace(batch=liked.batch), known, *_LADDER]
        for rung in rungs:
            for plan in first.plan._replace(fixed=()), first.plan, first.plan._replace(equal=True):
                for scale in (wish.scale if self.scaled else 1.0), 1.0:
                    yield _Choice(rung, plan, first.style, scale)

    def _candidates(self, run: int, choices: Iterator[_Choice]) -> Iterator[tuple[_Choice, Feeds]]:
        dims = self.dims
        seen: set[object] = set()
        for choice in choices:
            sizes = dims.sizes(choice.rung, choice.plan)
            shapes = dims.shapes(sizes)
            key = (*shapes.values(), choice.style, choice.scale)
            elements = max((math.prod(shapes[name]) for name in self.wanted), default=0)
            if key in seen or (seen and elements > _MOST_ELEMENTS):
                continue
            seen.add(key)
            past, sequence = (
                dim if isinstance(dim, int) else sizes[dim]
                for dim in (next(iter(dims.caches), 0), dims.sequence)
            )
            made = {}
            for seed, name in enumerate(self.wanted):
                scale = choice.scale if name in self.scaled else 1.0
                setting = values.Setting(run, self.check.fill, choice.style, scale, past, sequence)
                made[name] = values.make(dims.roles[name], shapes[name], setting, seed)
            yield choice, self.given | made
            if not self.wanted:
                return

    def _accepted(
        self, runner: Runner, names: Sequence[str], run: int, choices: Iterator[_Choice]
    ) -> tuple[_Choice, Trial] | None:
        """The first choice that gives something to compare, or else the first that runs."""
        blanks = []
        for choice, feeds in self._candidates(run, choices):
            try:
                expected = runner.run(list(dict.fromkeys([*names, *self.cuts])), feeds)
            except Refusal as refusal:
                said = f"For {shapes_text(shapes_of(feeds))}, ONNX Runtime says: {refusal}"
                self.first_refusal = self.first_refusal or said
                continue
            except OutOfMemoryError as error:
                self.shortage = error
                continue
            all_feeds = feeds | {name: expected[name] for name in self.cuts}
            expected = {name: expected[name] for name in names}
            caches = [n for n in self.wanted if set(self.dims.of[n]) & set(self.dims.caches)]
            has_random_cache = any(np.size(feeds[name]) for name in caches)
            found = choice, Trial(feeds, expected, choice.scale, all_feeds, has_random_cache)
            finite = _finite_share(expected)
            if finite == 1 or (finite > 0 and choice.scale == 1):
                return found
            if choice.scale == 1:
                blanks.append(found)
            if len(blanks) == _MOST_BLANK_RUNS:
                break
        return next(iter(blanks), None)

    def trials(self, runner: Runner, names: Sequence[str], wishes: list[Wish]) -> list[Trial]:
        spell = self.outline.tool.spell
        try:
            runner.session()
        except Refusal as refusal:
            raise CheckError(f"ONNX Runtime cannot load the original model: {refusal}") from None
        found = self._accepted(runner, names, 0, self._first_choices(wishes[0]))
        if found is None:
            raise self.shortage or CheckError(
                f"the original model does not run on the inputs tried; set sizes with "
                f"{spell('check_dims')} or data with {spell('check_inputs')}. "
                f"{self.first_refusal}"
            )
        first, trials = found[0], [found[1]]
        self.first = first
        for run in range(1, self.check.runs if self.wanted else 1):
            lap, index = divmod(run, len(wishes))
            choices = self._later_choices(wishes[index], first, lap)
            if found := self._accepted(runner, names, run, choices):
                trials.append(found[1])
        return trials

    def first_call(self, runner: Runner, names: Sequence[str]) -> Trial | None:
        """Several tokens and an empty cache, if the model takes that."""
        choice = self.first._replace(rung=_FIRST_CALL)
        found = self._accepted(runner, names, 0, iter([choice]))
        return found[1] if found and not found[1].has_random_cache else None

    def notes(self, trials: list[Trial]) -> list[str]:
        is_open = any(name not in self.dims.known for name in self.dims.names)
        one_size = all(trial.shapes() == trials[0].shapes() for trial in trials)
        notes = ["memory was too short for the larger sizes"] if self.shortage else []
        if is_open and one_size and self.check.runs > 1 and not self.given:
            notes.append("the original model ran at only one size of its dynamic dims")
        return notes
