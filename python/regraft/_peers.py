"""`simplify` and `slim`, which are called as onnxsim's and onnxslim's are.

Both tools take an input that has an initializer for a constant, so these do too.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._check import Check
from ._inspect import info
from ._models import Path, Source
from ._optimize import optimize
from ._options import Names, Options, listed
from .errors import ArgumentError, NotEqualError

if TYPE_CHECKING:
    from onnx import ModelProto

# Arguments that Regraft cannot honour, each with the value at which it asks for nothing.
_SIMPLIFY_ONLY = {
    "skip_shape_inference": False,
    "initializers_as_constants": True,
    "import_custom_schemas": True,
    "target_opset_version": None,
    "extra_optimizers": None,
    "custom_rewriter": None,
    "function_rewrite_rules": None,
    "gemm_fusion_backend": "ort_cpu",
    "profile": None,
    "ort_profile": None,
    "merge_ort_profile": False,
    "external_data_threshold": "100MB",
    "range_opt": False,
    "certify": None,
    "check_hazards": False,
    "check_gradients": False,
    "gradient_precision": "fp32",
}
_SLIM_ONLY = {
    "inputs": None,
    "dtype": None,
    "no_shape_infer": False,
    "inspect": False,
    "dump_to_disk": False,
    "verbose": False,
}


def _refuse(function: str, given: Mapping[str, Any], idle_values: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name not in idle_values:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
        if value != idle_values[name] and (value or idle_values[name]):
            raise ArgumentError(f"regraft.{function} does not support {name}={value!r}")


def _skips(argument: str, passes: Names | None) -> list[str]:
    skips = []
    for name in listed(passes):
        rules = _native.skips_for_pass(name)
        if rules is None:
            raise ArgumentError(f"{argument}: Regraft cannot skip {name!r}")
        skips += rules.split()
    return skips


def _other_outputs(model: Source, unused: Names | None) -> list[str] | None:
    dropped = listed(unused)
    if not dropped:
        return None
    names = [value["name"] for value in info(model)["outputs"]]
    for name in set(dropped) - set(names):
        raise ArgumentError(f"unused_output: the model has no output {name!r}")
    if not (kept := [name for name in names if name not in dropped]):
        raise ArgumentError("unused_output: no output would be left")
    return kept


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
    **others: Any,
) -> tuple[ModelProto, bool]:
    """Returns the optimized model, and False if `check_n` runs found that it differs.

    Only a model that passes is saved to `output_path`; external weights then stay in their file.
    Subgraphs are always optimized.
    """
    _refuse("simplify", {"skip_shape_inference": skip_shape_inference, **others}, _SIMPLIFY_ONLY)
    if dynamic_input_shape:  # the older spelling, where the shapes serve only the check
        test_input_shapes = test_input_shapes or input_shapes
    else:
        overwrite_input_shapes = overwrite_input_shapes or input_shapes
    passes = listed(skipped_optimizers)
    passes += ["fuse_bn_into_conv"] * skip_fuse_bn + ["constant_folding"] * skip_constant_folding
    passes += ["graph_fusion"] * (not perform_optimization)
    options = Options(
        skip=_skips("skipped_optimizers", passes),
        input_shapes=overwrite_input_shapes,
        outputs=_other_outputs(model, unused_output),
        max_growth=tensor_size_threshold,
        freeze_inputs=not mutable_initializer,
        inline_functions=inline_functions,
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
    outputs: Names | None = None,
    skip_optimizations: Names | None = None,
    skip_fusion_patterns: Names | None = None,
    size_threshold: int | str | None = None,
    save_as_external_data: bool = False,
    model_check: bool = False,
    model_check_inputs: Names | None = None,
    **others: Any,
) -> ModelProto | None:
    """Returns the optimized model; or None, if it went to `output_model` or failed the check."""
    _refuse("slim", others, _SLIM_ONLY)
    options = Options(
        skip=_skips("skip_optimizations", skip_optimizations)
        + _skips("skip_fusion_patterns", skip_fusion_patterns),
        input_shapes=input_shapes,
        outputs=outputs,
        max_growth=size_threshold or None,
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
