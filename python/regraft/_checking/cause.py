"""Explains a difference: where it starts, what made it, and which option avoids it.

An option is named only after the model was optimized with it and passed on the same inputs.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._check import Error
from ..errors import OutOfMemoryError, RegraftError
from .comparison import Change, Comparison, Judgement
from .outline import Outline
from .runner import Refusal, inner_values
from .tolerance import measure
from .tool import LOSSY, Settings, amended, as_list
from .trials import Trial

_MOST_CULPRITS = 4
# Options that are stages of their own, and so may be at fault without any rule.
_STAGES = ("runtime", "opset")
# These also work as the graph is built, where the report does not count them.
_CORE_PASSES = ("equal_weights", "equal_nodes", "fold_constants", "equal_values", "constant_if")


class Start(NamedTuple):
    value: str
    op: str
    error: Error


def first_difference(
    comparison: Comparison, judgement: Judgement, mended: Outline | None = None
) -> Start | None:
    """Among the values that both models have by one name, and that a wrong output needs.

    `mended` is the result without the rules at fault. It rounds as the wrong one does up to their
    first rewrite, so a narrow precision earlier on need not widen the tolerance.
    """
    original, other, trial = comparison.original, judgement.outline, judgement.failed
    if trial is None or judgement.refusal:
        return None
    wrong = [name for name, error in judgement.errors.items() if not error.ok]
    shared = other.upstream(wrong) & original.producers.keys()
    try:
        expected, actual = (
            inner_values(outline, comparison.check, comparison.seeds, trial.all_feeds, shared)
            for outline in (mended or original, other)
        )
    except (Refusal, OutOfMemoryError):
        return None
    for name in filter(expected.__contains__, actual):
        tolerance = judgement.tolerances.of(name)
        if mended and actual[name].dtype != np.float16:
            tolerance = tolerance._replace(precision="float32")
        error = measure(tolerance, expected[name], actual[name])
        if error and not error.ok:
            return Start(name, original.producers[name].op_type, error)
    return first_difference(comparison, judgement) if mended else None


class Cause(NamedTuple):
    culprits: list[str]
    """Rules and passes by name, and options as the user spells them."""
    remedy: str
    change: Settings
    """The remedy as a change of the options."""


class Experiments:
    """Optimizes the original again, with other options."""

    def __init__(self, comparison: Comparison, source: Any, options: Settings) -> None:
        self.comparison, self.source, self.options = comparison, source, options
        self.tool = comparison.original.tool
        self.fired: dict[str, None] = {}
        self.failed: Trial | None = None

    def optimized(self, change: Settings) -> Outline:
        original = self.comparison.original
        path = original.spare_path()
        options = amended(self.options, {**change, "external_data": True})
        self.fired |= dict.fromkeys(self.tool.optimize(self.source, path, options))
        return Outline(path, self.tool, original.scratch)

    def passes(self, change: Settings, only_failed: bool = False) -> bool | None:
        """On all inputs, or on those that failed last. None if Regraft refuses these options."""
        try:
            outline = self.optimized(change)
        except RegraftError:
            return None
        is_lossy: Change = "yes" if any(self.options.get(name) for name in LOSSY) else "no"
        judgement = self.comparison.judge(outline, is_lossy, self.failed if only_failed else None)
        self.failed = judgement.failed or self.failed
        shutil.rmtree(os.path.dirname(outline.path))
        return judgement.failed is None

    def _without(self, suspects: list[str]) -> dict[str, Any]:
        stages = [name for name in suspects if name.startswith("--")]
        rules = [name for name in suspects if name not in stages]
        return {"skip": rules} | dict.fromkeys(name.removeprefix("--") for name in stages)

    def _suspects(self) -> list[str]:
        """A rule comes after those that may prepare its way, so the user's come last."""
        builtin = self.tool.builtin_rules()
        stages = [f"--{name}" for name in _STAGES if self.options.get(name)]
        own = [name for name in self.fired if name not in builtin]
        fired = [name for name in self.fired if name in builtin]
        return list(dict.fromkeys([*stages, *_CORE_PASSES, *fired, *own[::-1]]))

    def _last_needed(self, culprits: list[str]) -> str:
        """Bisects for the shortest run of suspects, from the first on, that shows a difference."""
        suspects = [name for name in self._suspects() if name not in culprits]
        good, bad = 0, len(suspects)
        probe = bad - 1  # the likeliest answer first
        while bad - good > 1:
            if self.passes(self._without(culprits + suspects[probe:]), only_failed=True) is False:
                bad = probe
            else:
                good = probe
            probe = (good + bad) // 2
        return suspects[good]

    def _many_rules(self) -> Cause | None:
        for option, rules in (
            ("exact", "rules that round differently"),
            ("no_builtin", "built-in rules"),
        ):
            if self.passes({option: True}):
                return Cause([f"several {rules}"], self.tool.spell(option, True), {option: True})
        return None

    def faulty_rules(self) -> Cause | None:
        if self.passes({}) is not False:  # which also tells the rules that fire
            return None
        fired = self._suspects()
        culprits: list[str] = []
        while len(culprits) < _MOST_CULPRITS:
            culprits.append(self._last_needed(culprits))
            if self.passes(self._without(culprits)):
                break
        else:
            return self._many_rules()
        for name in culprits[:-1]:
            rest = [other for other in culprits if other != name]
            if self.passes(self._without(rest)):
                culprits = rest
        change, spell = self._without(culprits), self.tool.spell
        rules = change.pop("skip")
        stages = [spell(name, self.options[name]) for name in change]
        remedies = [spell("skip", rules)] * bool(rules) + [f"leaving out {s}" for s in stages]
        # The other rules would only take the place of these.
        makers = [name for name in rules if name in fired] or rules
        causes = [f"the rule {name}" for name in makers] + stages
        return Cause(causes, " and ".join(remedies), self._without(culprits))

    def _finer(self, start: Start | None) -> Iterator[Settings]:
        """Ways to give up less precision, the cheapest first."""
        if start:
            readers = self.comparison.original.readers.get(start.value, ())
            yield {"keep_float": [start.value]}
            yield {"keep_float": [start.value, *(node.output[0] for node, _ in readers)]}
        if "int4" in as_list(self.options.get("quantize")):
            yield {"quantize": "int8"}
        if start:
            yield {"keep_float": [start.op]}

    def lost_precision(self, start: Start | None) -> Cause:
        spell, used = self.tool.spell, [name for name in LOSSY if self.options.get(name)]
        stages = [spell(name, self.options[name]) for name in used]
        for change in self._finer(start):
            if self.passes(change):
                return Cause(stages, " ".join(spell(*item) for item in change.items()), change)
        for name, stage in zip(used, stages, strict=True):
            companion = "convert_io" if name == "dtype" else "block_size"
            change = {name: None, companion: None}
            if len(used) > 1 and self.passes(change):
                return Cause([stage], f"leaving out {stage}", change)
        return Cause(stages, "leaving out " + " and ".join(stages), dict.fromkeys(used))
