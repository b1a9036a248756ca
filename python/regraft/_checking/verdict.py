"""The whole of a check, from two models to a `CheckResult`."""

from __future__ import annotations

import contextlib
import math
import tempfile
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._check import Check, CheckResult, Difference, OutputCheck
from ..errors import OutOfMemoryError, RegraftError
from .cause import Experiments, first_difference
from .comparison import Comparison, Judgement
from .outline import Outline
from .tool import LOSSY, Settings, Tool, as_cut, without_loss


@contextlib.contextmanager
def workspace(tool: Tool) -> Iterator[str]:
    """A temporary folder, for work that may run out of memory."""
    try:
        with tempfile.TemporaryDirectory(prefix="regraft-") as folder:
            yield folder
    except MemoryError as error:
        what = error if isinstance(error, OutOfMemoryError) else "the check ran out of memory"
        raise OutOfMemoryError(
            f"{what}. It needs room for one model's weights and values: free some memory, or "
            f"set smaller sizes with {tool.spell('check_dims')}"
        ) from error


def _verdict(comparison: Comparison, judgement: Judgement, name: str) -> OutputCheck:
    if judgement.refusal:
        return OutputCheck("different", math.inf)
    if name in comparison.random:
        return OutputCheck("random", math.nan)
    if name not in judgement.errors:
        return OutputCheck("empty", math.nan)
    return OutputCheck("same" if judgement.errors[name].ok else "different", judgement.worst[name])


def _notes(comparison: Comparison, judgement: Judgement, result: CheckResult) -> list[str]:
    notes = comparison.search.notes(comparison.trials)
    for verdict, reason in ("random", "random ops"), ("empty", "empty or non-finite values"):
        if names := [name for name, each in result.outputs.items() if each.verdict == verdict]:
            notes.append(f"{reason} rule out a comparison of: {', '.join(names)}")
    if comparison.chaotic:
        notes.append(
            "a run at another scale than 1 was left out: rounding alone changes its result"
        )
    if judgement.is_widened or comparison.runner.is_widened:
        notes.append("bfloat16 ran as float32, so only the rounding of its weights counts")
    return notes


def _difference(
    comparison: Comparison, judgement: Judgement, experiments: Experiments | None
) -> Difference | None:
    if judgement.failed is None:
        return None
    if experiments and judgement.tolerances.change == "no":
        cause = experiments.faulty_rules()
        mended = experiments.optimized(cause.change) if cause else None
        start = first_difference(comparison, judgement, mended)
    else:
        start = first_difference(comparison, judgement)
        cause = experiments.lost_precision(start) if experiments else None
    value, op, error = start or (None, None, None)
    culprits, remedy = (cause.culprits, cause.remedy) if cause else ([], None)
    return Difference(judgement.failed.feeds, value, op, error, culprits, remedy, judgement.refusal)


def compare(
    check: Check, tool: Tool, original: Any, optimized: Any, options: Settings | None
) -> CheckResult:
    """`options` are those that made the one model of the other, if that is known."""
    with workspace(tool) as scratch:
        if options is not None:
            original, options = as_cut(tool, original, options, scratch)
        first, second = Outline(original, tool, scratch), Outline(optimized, tool, scratch)
        comparison = Comparison(check, first, second)
        experiments, judgement, notes = None, None, []
        if options is None:
            judgement = comparison.judge(second, "unknown")
            if lost := [name for name in first.outputs if name not in second.outputs]:
                notes.append(f"the second model lacks the outputs: {', '.join(lost)}")
        elif not any(options.get(name) for name in LOSSY):
            experiments = Experiments(comparison, original, options)
            judgement = comparison.judge(second, "no")
        else:
            # A coarse tolerance would hide a wrong rule, so the rules are first judged alone.
            experiments = Experiments(comparison, original, without_loss(options))
            with contextlib.suppress(RegraftError):  # the other options may need the lossy ones
                judgement = comparison.judge(experiments.optimized({}), "no")
            if judgement is None or judgement.failed is None:
                experiments = Experiments(comparison, original, options)
                judgement = comparison.judge(second, "yes")

        outputs = {name: _verdict(comparison, judgement, name) for name in comparison.names}
        shapes = [trial.shapes() for trial in comparison.trials]
        difference = _difference(comparison, judgement, experiments)
        result = CheckResult(outputs, shapes, notes, judgement.errors, difference)
        notes += _notes(comparison, judgement, result)
        return result


def save_inputs(difference: Difference) -> str:
    """Returns the path of a new .npz file, which outlives the check."""
    with (
        tempfile.NamedTemporaryFile(prefix="regraft-inputs-", suffix=".npz", delete=False) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        for name, array in difference.inputs.items():  # numpy's savez reserves some names
            if isinstance(array, np.ndarray):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array.astype(str) if array.dtype.kind == "O" else array)
    return file.name
