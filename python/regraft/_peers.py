"""`simplify` and `slim`, which are called as onnxsim's and onnxslim's are.

Both tools take an input that has an initializer for a constant, so these do too. What an
argument means is up to the library, which knows each by the name of the tool's flag.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._check import Check
from ._models import Path, Source, load
from ._optimize import optimize
from ._options import Names, Options, listed, shape_texts
from .errors import ArgumentError, NotEqualError

if TYPE_CHECKING:
    from onnx import ModelProto

# The defaults of the tools' other arguments, where they are not None, False or empty.
_DEFAULTS = {
    "initializers_as_constants": True,
    "external_data_threshold": "100MB",
    "gradient_precision": "fp32",
}

# Arguments that work around a weakness of the tool, or only make it log more.
_IDLE = {
    "simplify": {"import_custom_schemas", "gemm_fusion_backend"},
    "slim": {"no_shape_infer", "verbose", "inspect", "dump_to_disk"},
}


def _refuse(function: str, others: Mapping[str, Any]) -> None:
    """An argument that Regraft does not take may still be given its default."""
    for name, value in others.items():
        asks = (value != _DEFAULTS[name]) if name in _DEFAULTS else value
        if asks and name not in _IDLE[function]:
            raise ArgumentError(f"regraft.{function} does not support {name}={value!r}")


def _translated(
    argument: str, flag: str, given: Names | None, model: Source | None = None
) -> list[str]:
    """The values of Regraft's own option that stand for these of the flag."""
    own: list[str] = []
    if values := tuple(map(os.fsencode, listed(given))):
        handle = None if model is None else load(model)
        try:
            _native.translate_peer_option(
                flag, values, handle, lambda _, value: own.append(os.fsdecode(value))
            )
        except ArgumentError as error:
            raise ArgumentError(f"{argument}: {error}") from None
    return own


def simplify(
    model: Path | ModelProto,
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: Mapping[Any, Sequence[int]] | None = None,
    test_input_shapes: Mapping[Any, Sequence[int]] | None = None,
    skipped_optimizers: Sequence[str] | None = None,
    skip_constant_folding: bool = False,
    skip_shape_inference: bool = False,
    input_data: Mapping[str, Any] | None = None,
    dynamic_input_shape: bool = False,
    custom_lib: Path | None = None,
    include_subgraph: bool = True,
    unused_output: Sequence[str] | None = None,
    tensor_size_threshold: int | str | None = None,
    mutable_initializer: bool = False,
    *,
    inline_functions: bool = False,
    input_shapes: Mapping[Any, Sequence[int]] | None = None,
    check_rtol: float | None = None,
    check_atol: float | None = None,
    input_fill: str = "random",
    providers: Sequence[Any] | None = None,
    output_path: Path | None = None,
    target_opset_version: int | None = None,
    **others: Any,
) -> tuple[ModelProto, bool]:
    """Returns the optimized model, and False if `check_n` runs found that it differs.

    Only a model that passes is saved to `output_path`; external weights then stay in their file.
    Subgraphs are always optimized, and shapes always inferred.
    """
    _refuse("simplify", others)
    if dynamic_input_shape:  # the older spelling, where the shapes serve only the check
        test_input_shapes = test_input_shapes or input_shapes
    else:
        overwrite_input_shapes = overwrite_input_shapes or input_shapes
    passes = listed(skipped_optimizers)
    passes += ["fuse_bn_into_conv"] * skip_fuse_bn + ["constant_folding"] * skip_constant_folding
    passes += ["graph_fusion"] * (not perform_optimization)
    options = Options(
        skip=_translated("skipped_optimizers", "skip-optimization", passes),
        input_shapes=_translated(
            "overwrite_input_shapes", "overwrite-input-shape", shape_texts(overwrite_input_shapes)
        ),
        outputs=_translated("unused_output", "unused-output", unused_output, model),
        max_growth=tensor_size_threshold,
        freeze_inputs=not mutable_initializer,
        inline_functions=inline_functions,
        opset=target_opset_version,
    )
    check = check_n > 0 and Check(
        input_data,
        test_input_shapes,
        check_n,
        check_rtol,
        check_atol,
        input_fill,
        providers,
        custom_lib,
    )
    try:
        if output_path is None:
            return optimize(model, check=check, **options), True
        optimize(model, output_path, check=check, **options)
    except NotEqualError as error:
        warnings.warn(str(error), stacklevel=2)
        return optimize(model, **options), False

    import onnx

    return onnx.load(output_path, load_external_data=False), True


def slim(
    model: Path | ModelProto,
    output_model: Path | None = None,
    *,
    input_shapes: Names | None = None,
    inputs: Names | None = None,
    outputs: Names | None = None,
    no_constant_folding: bool = False,
    skip_optimizations: Names | None = None,
    skip_fusion_patterns: Names | None = None,
    size_threshold: int | str | None = None,
    dtype: str | None = None,
    save_as_external_data: bool = False,
    model_check: bool = False,
    model_check_inputs: Names | None = None,
    **others: Any,
) -> ModelProto | None:
    """Returns the optimized model; or None, if it went to `output_model` or failed the check."""
    _refuse("slim", others)
    passes = listed(skip_optimizations) + ["constant_folding"] * bool(no_constant_folding)
    options = Options(
        skip=_translated("skip_optimizations", "skip-optimizations", passes)
        + _translated("skip_fusion_patterns", "skip-fusion-patterns", skip_fusion_patterns),
        input_shapes=input_shapes,
        inputs=inputs,
        outputs=outputs,
        max_growth=size_threshold or None,
        dtype=dtype or None,
        convert_io=bool(dtype),
        freeze_inputs=True,
        external_data=True if save_as_external_data else None,
    )
    check = Check().with_inputs(listed(model_check_inputs)) if model_check else False
    try:
        if not output_model:
            return optimize(model, check=check, **options)
        optimize(model, output_model, check=check, **options)
    except NotEqualError as error:
        warnings.warn(str(error), stacklevel=2)
    return None
