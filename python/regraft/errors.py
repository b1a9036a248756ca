"""The exceptions. Each carries the C library's message."""

from typing import NoReturn


class RegraftError(Exception):
    """The base of them all."""


class NotEqualError(RegraftError, AssertionError):
    """Two models differ, in structure or in what they compute."""


class ArgumentError(RegraftError, ValueError):
    """An argument makes no sense, names nothing, or cannot be honoured."""


class FileError(RegraftError, OSError):
    """The system refused a read or a write."""


class ModelError(RegraftError, ValueError):
    """The bytes are not a model, or the model is malformed."""


class RuleError(RegraftError, ValueError):
    """A rule or pattern does not parse, changes a type or never ends."""


class LimitError(RegraftError):
    """The model is past one of Regraft's limits."""


class OutOfMemoryError(RegraftError, MemoryError):
    """The library ran out of memory."""


class CheckError(RegraftError):
    """The numerical check could not be made."""


# By `regraft_status`.
_BY_STATUS: dict[int, type[RegraftError]] = {
    1: NotEqualError,
    2: ArgumentError,
    3: FileError,
    4: ModelError,
    5: ModelError,
    6: RuleError,
    7: LimitError,
    8: OutOfMemoryError,
}


def raise_status(status: int, message: str) -> NoReturn:
    """Called by the extension module when the library fails."""
    raise _BY_STATUS.get(status, RegraftError)(message)
