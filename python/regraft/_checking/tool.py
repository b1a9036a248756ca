"""What the check needs of Regraft, from the library or from the command."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

# Options of `optimize`, as the tool takes them. Those that the check reads or changes have their
# Python names in either tool.
Settings: TypeAlias = Mapping[str, Any]

# The options that give up precision.
LOSSY = ("dtype", "quantize")


class Tool(Protocol):
    def convert(self, model: Any, path: str) -> None:
        """Saves the model as ONNX with external weights."""

    def optimize(self, model: Any, path: str, options: Settings) -> list[str]:
        """Returns the names of the rules that fired."""

    def builtin_rules(self) -> set[str]: ...

    def spell(self, option: str, value: Any = None) -> str:
        """An option as the user would write it. Those of the check start with "check_"."""


def as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) else list(value or ())


def amended(options: Settings, change: Settings) -> dict[str, Any]:
    """In `change`, a list adds to an option, None drops it, and anything else replaces it."""
    result = dict(options)
    for name, value in change.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = as_list(result.get(name)) + value if isinstance(value, list) else value
    return result


def as_cut(tool: Tool, model: Any, options: Settings, scratch: str) -> tuple[Any, Settings]:
    """The original to compare with, and the options that are left. It runs as it is with other
    outputs, but not with other inputs."""
    if not options.get("inputs"):
        return model, options
    cut = {name: options[name] for name in ("inputs", "outputs") if options.get(name)}
    path = os.path.join(scratch, "cut.onnx")
    untouched = {"no_builtin": True, "skip": ["duplicates"], "external_data": True}
    tool.optimize(model, path, cut | untouched)
    return path, amended(options, dict.fromkeys(cut))


def without_loss(options: Settings) -> dict[str, Any]:
    return amended(options, dict.fromkeys([*LOSSY, "convert_io", "block_size", "keep_float"]))
