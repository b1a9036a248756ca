"""The numerical check and `bench`; see docs/check.md.

The `regraft` command carries a copy of this folder, `_check.py` and `errors.py`, and runs it in any
Python that has onnx and onnxruntime. So only `library.py`, which that copy lacks, may import the
rest of the package. The others reach Regraft through a `Tool`.

    outline -> roles -> sizes, values -> trials      inputs that the original accepts
    outline -> tolerance, runner -> comparison       the verdict on each output
    cause, overflow, timing                          what is built on those
"""
