"""What becomes of an optimized model in the tools that come next. See docs/benchmarks.md."""
