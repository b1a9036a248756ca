"""The benchmarks. See docs/benchmarks.md."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # The peers run without the tests' harness.
