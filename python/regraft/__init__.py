"""Regraft: a parallel optimizer for ONNX and MessagePack model graphs. See docs/python.md."""

import os

from . import _native
from ._check import BenchResult, Check, CheckResult, OutputCheck, bench, check
from ._inspect import assert_equal, convert, equal, hash, info
from ._optimize import Report, optimize, optimize_many
from ._options import Options
from ._peers import simplify, slim
from ._rules import Match, Rule, RuleCheck, Rules, check_rules, list_rules, match, partition
from .errors import (
    ArgumentError,
    CheckError,
    FileError,
    LimitError,
    ModelError,
    NotEqualError,
    OutOfMemoryError,
    RegraftError,
    RuleError,
)

__version__ = _native.version
__all__ = [
    "ArgumentError",
    "BenchResult",
    "Check",
    "CheckError",
    "CheckResult",
    "FileError",
    "LimitError",
    "Match",
    "ModelError",
    "NotEqualError",
    "Options",
    "OutOfMemoryError",
    "OutputCheck",
    "RegraftError",
    "Report",
    "Rule",
    "RuleCheck",
    "RuleError",
    "Rules",
    "assert_equal",
    "bench",
    "check",
    "check_rules",
    "convert",
    "equal",
    "hash",
    "info",
    "list_rules",
    "match",
    "optimize",
    "optimize_many",
    "partition",
    "simplify",
    "slim",
]

os.register_at_fork(before=_native.before_fork)
