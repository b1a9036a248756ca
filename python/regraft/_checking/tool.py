"""What the check needs of Regraft, from the library or from the command."""

from __future__ import annotations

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


def without_loss(options: Settings) -> dict[str, Any]:
    return amended(options, dict.fromkeys([*LOSSY, "convert_io", "block_size", "keep_float"]))
