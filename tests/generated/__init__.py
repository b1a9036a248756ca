"""Seeded random graphs, optimized and compared in ONNX Runtime. See docs/verification.md."""
