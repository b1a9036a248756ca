"""Makes the package in the build folder importable, here and in child processes."""

import os
import sys

from harness import BUILD

if any((BUILD / "python" / "regraft").glob("_native*.so")):
    sys.path.insert(0, str(BUILD / "python"))
    os.environ["PYTHONPATH"] = str(BUILD / "python")
else:  # built without -Dpython=true
    collect_ignore_glob = ["*.py"]
