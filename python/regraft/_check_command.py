"""The numerical check as the `regraft` executable starts it; see cli/check.c."""

import argparse
import sys

from ._check import Check
from .errors import NotEqualError, RegraftError

# Python itself exits with 1 when it cannot find this module.
SAME, ERROR, DIFFERENT = 0, 2, 3


def main() -> int:
    parser = argparse.ArgumentParser(prog="regraft check")
    parser.add_argument("models", nargs=2)
    parser.add_argument("--check-input", action="append", default=[])
    parser.add_argument("--check-runs", type=int, default=Check().runs)
    parser.add_argument("--check-rtol", type=float)
    parser.add_argument("--check-atol", type=float)
    parser.add_argument("--check-fill", default=Check().fill)
    parser.add_argument("--custom-lib")
    parser.add_argument("--quiet", action="store_true")
    given = parser.parse_args()
    try:
        check = Check(
            runs=given.check_runs,
            rtol=given.check_rtol,
            atol=given.check_atol,
            fill=given.check_fill,
            custom_ops=given.custom_lib,
        )
        result = check.with_inputs(given.check_input).run(*given.models)
    except RegraftError as error:
        print(f"regraft: error: {error}", file=sys.stderr)
        return DIFFERENT if isinstance(error, NotEqualError) else ERROR
    except KeyboardInterrupt:
        return ERROR
    if not given.quiet or not result.ok or result.notes:
        print(result)
    return SAME if result.ok else DIFFERENT


if __name__ == "__main__":
    sys.exit(main())
