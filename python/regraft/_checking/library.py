"""Regraft as a `Tool`, for a check that Python started."""

from __future__ import annotations

from typing import Any

from .._inspect import convert
from .._optimize import optimize
from .._rules import list_rules
from .tool import Settings


class Library:
    def convert(self, model: Any, path: str) -> None:
        convert(model, path, external_data=True)

    def optimize(self, model: Any, path: str, options: Settings) -> list[str]:
        return list(optimize(model, path, **options)["rules"])

    def builtin_rules(self) -> set[str]:
        return {rule.name for rule in list_rules()}

    def spell(self, option: str, value: Any = None) -> str:
        name = option.removeprefix("check_")
        text = f"{name}=" + ("..." if value is None else repr(value))
        return text if name == option else f"Check({text})"
