"""The op table agrees with the schemas of the `onnx` package, at every opset that both know."""

import json
import subprocess

import onnx
import pytest
from onnx import AttributeProto, defs
from onnxruntime.capi import _pybind_state as runtime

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


def type_names(bits, wrapper="{}"):
    """A TypeSet, as `onnx.defs` spells types."""
    return {
        wrapper.format(form.format(name.lower()))
        for name, code in onnx.TensorProto.DataType.items()
        for form, shift in (("tensor({})", 0), ("seq(tensor({}))", 32))
        if code and bits >> (code + shift) & 1
    }


def our_formals(ours):
    """For each operand and result: its types, how often it comes, and its variable."""
    for variable, dtype, optional, repeats, unshared in ours["operands"] + ours["results"]:
        types = type_names(1 << dtype if variable < 0 else ours["allowed"][variable])
        types |= type_names(ours["optionals"] if variable == 0 else 0, "optional({})")
        yield types, (optional, repeats, unshared), variable


def their_formals(schema):
    constraints = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
    for formal in [*schema.inputs, *schema.outputs]:
        repeats = formal.option.name == "Variadic"
        optional = formal.min_arity == 0 if repeats else formal.option.name == "Optional"
        types = set(constraints.get(formal.type_str, [formal.type_str]))
        yield types, (optional, repeats, repeats and not formal.is_homogeneous), formal.type_str


def with_sharing(formals):
    """Each variable gives way to the first place that has it, where there is a choice of types."""
    formals = list(formals)
    variables = [variable for *_, variable in formals]
    return [(types, arity, len(types) > 1 and variables.index(v)) for types, arity, v in formals]


def test_the_types_of_operands_and_results(rows):
    for row, opset, schema in versions(rows):
        ours, place = row["schemas"][opset], (row["name"], opset)
        assert len(ours["operands"]) == len(schema.inputs), place
        assert with_sharing(our_formals(ours)) == with_sharing(their_formals(schema)), place


def test_the_opsets_at_which_schemas_change(rows):
    for row in rows:
        claimed = [opset for opset in opsets(row) if opset >= row["since"]]
        changes = [defs.get_schema(row["name"], opset).since_version for opset in claimed]
        for opset in opsets(row):
            since = max((change for change in changes if change <= opset), default=0)
            until = min((change for change in changes if change > opset), default=0)
            ours = row["schemas"][opset]
            assert (ours["since"], ours["until"]) == (since, until), (row["name"], opset)


def test_what_is_said_to_run_on_a_cpu_has_a_kernel(rows):
    kernels = {}
    for kernel in runtime.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            kernels.setdefault(kernel.op_name, []).append(kernel)
    compared = 0
    for row, opset, schema in versions(rows):
        ours, since = row["schemas"][opset], schema.since_version
        pairs = zip(our_formals(ours), their_formals(schema), strict=True)
        variable = next((theirs[2] for mine, theirs in pairs if mine[2] == 0), None)
        claimed = type_names(ours["allowed"][0] & ours["cpu"] & 0xFFFFFFFF)
        found = [
            kernel.type_constraints.get(variable, claimed)
            for kernel in kernels.get(row["name"], [])
            for first, last in [kernel.version_range]
            if first == since or first < since <= last <= row["newest"]
        ]
        runs = set().union(*found)
        runs |= {"tensor(float16)"} if "tensor(float)" in runs else set()
        assert not found or claimed <= runs, (row["name"], opset)
        compared += bool(found)
    assert compared > 2000
