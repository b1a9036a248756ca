"""ONNX's own test models, converted to other opsets. A refusal is allowed, and a mistake is not."""

import subprocess

import onnx
import pytest
from test_backend_data import cases, pytestmark, runs_right  # noqa: F401

from harness import REGRAFT


@pytest.fixture(scope="module")
def saved(cases, tmp_path_factory):  # noqa: F811
    """The cases that ONNX Runtime passes, and a folder of their models."""
    folder = tmp_path_factory.mktemp("cases")
    passed = [case for case in cases if case.runs]
    for case in passed:
        onnx.save(case.model, folder / f"{case.name}.onnx")
    return passed, folder


def opset_of(model):
    return max((opset.version for opset in model.opset_import if not opset.domain), default=None)


@pytest.mark.parametrize(("opset", "least"), [(11, 0.75), (13, 0.85), (24, 0.97)])
def test_converted_models_give_the_published_outputs(saved, opset, least, tmp_path):
    passed, folder = saved
    command = [
        REGRAFT,
        "batch",
        "--verify",
        "--quiet",
        f"--opset={opset}",
        "--out",
        tmp_path,
        folder,
    ]
    errors = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    others = [case for case in passed if opset_of(case.model) not in (opset, None)]
    refused = [case for case in others if not (tmp_path / f"{case.name}.onnx").exists()]
    assert errors.count("cannot convert to opset") == len(refused)
    assert len(refused) <= (1 - least) * len(others)
    for case in others:
        if (path := tmp_path / f"{case.name}.onnx").exists():
            model = onnx.load(path)
            assert opset_of(model) == opset
            onnx.checker.check_model(model, full_check=True)
            assert runs_right(case, model), case.name
