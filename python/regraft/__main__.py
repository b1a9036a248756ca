"""The `regraft` command: hands over to the executable that the package carries."""

import os
import signal
import sys


def main() -> None:
    executable = os.path.join(os.path.dirname(__file__), "regraft")
    os.environ["REGRAFT_PYTHON"] = sys.executable  # for the numerical check
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    os.execv(executable, [executable, *sys.argv[1:]])


if __name__ == "__main__":
    main()
