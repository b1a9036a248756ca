"""Rule files, matching and partitioning."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _native
from ._models import WEIGHTS, Loaded, Path, Source, count, load


class Rules:
    """Rules given as text. The constructor raises RuleError if they do not parse."""

    def __init__(self, text: str) -> None:
        self.text = text
        compiled(self)

    def __repr__(self) -> str:
        return f"Rules({self.text!r})"


RuleSource: TypeAlias = Path | Rules | Collection[Path | Rules]


def compiled(source: RuleSource | None, is_profile: bool = False) -> _native.RuleSet | None:
    if source is None:
        return None
    rules = _native.create_rules()
    for part in [source] if isinstance(source, str | os.PathLike | Rules) else source:
        if isinstance(part, Rules):
            _native.parse_rules(rules, part.text)
        else:
            _native.load_rules(rules, os.fsencode(part), is_profile)
    return rules


class Rule(NamedTuple):
    name: str
    topic: str
    description: str
    text: str
    exact: bool
    once: bool
    optional: bool
    """It is off unless `enable` names it."""


def list_rules(rules: RuleSource | None = None) -> list[Rule]:
    """The given rules, or else the built-in ones."""
    found = []

    def visit(name: str, topic: str, description: str, text: str, *marks: int) -> None:
        found.append(Rule(name, topic, description, text, *map(bool, marks)))

    _native.list_rules(compiled(rules), visit)
    return found


Verdict: TypeAlias = Literal["holds", "untested", "wrong"]
_VERDICTS: tuple[Verdict, ...] = ("holds", "untested", "wrong")


class RuleCheck(NamedTuple):
    name: str
    verdict: Verdict
    instances: int
    detail: str
    """The counterexample, or why the rule could not be tested."""


def check_rules(rules: RuleSource | None = None) -> list[RuleCheck]:
    """Evaluates both sides of each rule on small random tensors."""
    found = []

    def visit(name: str, verdict: int, instances: int, detail: str | None) -> None:
        found.append(RuleCheck(name, _VERDICTS[verdict], instances, detail or ""))

    _native.check_rules(compiled(rules), visit)
    return found


class Match(NamedTuple):
    value: str
    op: str
    bindings: dict[str, str]


def match(
    model: Source, pattern: str, *, rules: RuleSource | None = None, threads: int | None = None
) -> list[Match]:
    """Where `pattern`, the left side of a rule, matches. `rules` lends its definitions."""
    found = []
    workers = count("threads", threads)
    _native.match(
        load(model, workers),
        pattern,
        compiled(rules),
        lambda *fields: found.append(Match(*fields)),
        workers,
    )
    return found


def partition(
    model: Source,
    output: Path | None = None,
    *,
    rules: RuleSource | None = None,
    split: Path | None = None,
    min_nodes: int | None = None,
    fuse: bool = False,
    no_merge: bool = False,
    lift_constants: bool = False,
    duplicate: bool = False,
    external_data: bool | None = None,
    threads: int | None = None,
) -> Any:
    """Outlines composites and target regions, as `regraft partition` does.

    Saves the result to `output`, or else returns it as `optimize` would. `split` is a folder for
    each region as a model of its own.
    """
    workers, least = count("threads", threads), count("min_nodes", min_nodes)
    loaded = Loaded(model, workers)
    _native.partition(
        loaded.handle, compiled(rules), least, fuse, no_merge, lift_constants, duplicate, workers
    )
    if split is not None:
        _native.split(loaded.handle, os.fsencode(split), WEIGHTS[external_data], workers)
    if output is None:
        return loaded.take_back()
    _native.save(loaded.handle, os.fsencode(output), WEIGHTS[external_data], workers)
    return None
