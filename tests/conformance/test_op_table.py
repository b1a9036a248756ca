"""The op table agrees with the schemas of the `onnx` package, at every opset that both know."""

import json
import subprocess

import onnx
import pytest
from onnx import AttributeProto, defs

from harness import BUILD

OLDEST_OPSET = 7
ANY_COUNT = 255
SCALAR_KINDS = (AttributeProto.INT, AttributeProto.FLOAT, AttributeProto.STRING)


@pytest.fixture(scope="module")
def rows():
    program = BUILD / "tests" / "conformance" / "list_ops"
    lines = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    return [row for row in map(json.loads, lines.splitlines()) if not row["domain"]]


def opsets(row):
    return range(OLDEST_OPSET, min(row["newest"], defs.onnx_opset_version()) + 1)


def versions(rows):
    """Each row with each opset that it claims, and the schema there."""
    for row in rows:
        for opset in opsets(row):
            if opset >= row["since"]:
                yield row, opset, defs.get_schema(row["name"], opset)


def exists(spec, opset):
    return opset >= spec["since"] and not 0 < spec["until"] <= opset


def default_of(attribute):
    if attribute.default_value.type not in SCALAR_KINDS:
        return None
    value = onnx.helper.get_attribute_value(attribute.default_value)
    return value.decode() if isinstance(value, bytes) else value


def test_every_op_has_one_row_from_its_first_opset(rows):
    since = {row["name"]: row["since"] for row in rows}
    assert len(since) == len(rows)
    names = {schema.name for schema in defs.get_all_schemas() if not schema.domain}
    wrong = {
        (name, opset)
        for name in names
        for opset in opsets(rows[0])
        if defs.has(name, opset) != (opset >= since.get(name, ANY_COUNT))
    }
    assert wrong == {("Scan", 8)}  # where it has a batch axis, and passes through unread


def test_attributes_and_their_defaults(rows):
    wrong = {}
    for row, opset, schema in versions(rows):
        ours = {
            (spec["name"], spec["kind"], spec.get("default"))
            for spec in row["attributes"]
            if exists(spec, opset)
        }
        # These have no default in the table: an omitted operand stands for it, or inference does.
        bare = {spec["name"] for spec in row["attributes"] if spec["operand"]}
        bare |= {"dtype"} if row["name"] in ("RandomNormal", "RandomUniform") else set()
        theirs = {
            (a.name, int(a.type), None if a.name in bare else default_of(a))
            for a in schema.attributes.values()
        }
        if row["name"] != "Constant" and ours != theirs:
            wrong.setdefault(row["name"], (opset, ours ^ theirs))
    assert not wrong


def test_operand_and_output_counts(rows):
    wrong = {}
    for row, opset, schema in versions(rows):
        lifted = [spec["operand"] for spec in row["attributes"] if exists(spec, opset)]
        least = max([schema.min_input] + [position + 1 for position in lifted])
        newest = opset == opsets(row)[-1] and opset == row["newest"]
        ours = row["most_operands"], row["most_outputs"]
        theirs = min(schema.max_input, ANY_COUNT), min(schema.max_output, ANY_COUNT)
        covered = all(a >= b for a, b in zip(ours, theirs, strict=True))
        if row["least_operands"] > least or not covered or (newest and ours[0] != theirs[0]):
            wrong.setdefault(row["name"], (opset, schema.min_input, theirs))
    assert not wrong


def test_an_attribute_that_became_an_operand_keeps_its_place(rows):
    for row in rows:
        for spec in (spec for spec in row["attributes"] if spec["operand"]):
            before = defs.get_schema(row["name"], spec["until"] - 1)
            after = defs.get_schema(row["name"], spec["until"])
            assert len(before.inputs) <= spec["operand"] < len(after.inputs), row["name"]
            assert spec["name"].lower() in after.inputs[spec["operand"]].name.lower(), row["name"]
