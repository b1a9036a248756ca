"""Finds the values of a float32 model that float16 could not hold on the check's inputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._check import Check
from .outline import Outline
from .runner import Runner, inner_values
from .tool import Settings, Tool, as_cut, as_list
from .trials import CHECK_WISHES, Search
from .verdict import workspace

# Half of the largest float16, since other inputs will give somewhat larger values.
_LIMIT = 32752.0
# Anything below stands for minus infinity, in a mask. `--dtype` sees to those itself.
_MASKED = -1e8


def _peak(array: Any) -> float:
    if array.dtype != np.float32 or not array.size or -_LIMIT < array.min() <= array.max() < _LIMIT:
        return 0.0
    return float(abs(array[np.isfinite(array) & (array > _MASKED)]).max(initial=0.0))


def overflows(check: Check, tool: Tool, model: Any, options: Settings) -> tuple[list[str], str]:
    """The names for `keep_float`, and a line that tells of them."""
    if not {"float16", "fp16"} & set(as_list(options.get("dtype"))):
        return [], ""
    with workspace(tool) as scratch:
        model, options = as_cut(tool, model, options, scratch)
        outline = Outline(model, tool, scratch)
        wishes = [wish._replace(scale=1.0) for wish in CHECK_WISHES]
        search = Search(check, outline, outline)
        trials = search.trials(Runner(outline, check, {}), outline.outputs, wishes)
        live = outline.upstream(as_list(options.get("outputs")) or outline.outputs)
        cuts = as_list(options.get("inputs"))
        live &= outline.downstream(cuts) - set(cuts) if cuts else outline.producers.keys()
        peaks: dict[str, float] = {}
        for trial in trials:
            for name, array in inner_values(outline, check, {}, trial.feeds, live).items():
                peaks[name] = max(peaks.get(name, 0.0), _peak(array))
    # To spare an If would spare all of its branches.
    peaks = {name: peak for name, peak in peaks.items() if outline.producers[name].op_type != "If"}
    large = [name for name, peak in peaks.items() if peak >= _LIMIT]
    if not large:
        return [], ""
    readers = [node for name in large for node, _ in outline.readers.get(name, ())]
    results = [name for node in readers for name in node.output if name in peaks]
    largest = max(large, key=peaks.__getitem__)
    return list(dict.fromkeys(large + results)), (
        f"values too large for float16 on the check's inputs stay float32: {len(large)}, "
        f"up to {peaks[largest]:.3g} in {largest}"
    )
