"""Moves a run of a graph's nodes into a branch, a loop body or a function."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from generated.draft import Unfit, type_code
from generated.running import copy, produced
from harness import all_nodes


class Run:
    """Some consecutive nodes, taken out of the draft, and the values of theirs that others read."""

    def __init__(self, d):
        graph = d.model.graph
        self.begin = d.rng.randrange(len(graph.node))
        self.end = d.rng.randint(self.begin + 1, len(graph.node))
        self.body = onnx.GraphProto(name="body", node=graph.node[self.begin : self.end])
        self.later = onnx.GraphProto(node=graph.node[self.end :])
        wanted = {*d.outputs, *(name for node in all_nodes(self.later) for name in node.input)}
        self.results = [name for name in produced(self.body) if name in wanted]
        self.dtypes = {value.name: value.dtype for value in d.values}
        if not self.results or not set(self.results) <= set(self.dtypes):
            raise Unfit

    def as_graph(self, suffix):
        """The nodes as a subgraph, whose names do not shadow the outer ones."""
        graph, own = copy(self.body), set(produced(self.body))
        for node in all_nodes(graph):
            node.input[:] = [name + suffix if name in own else name for name in node.input]
        for node in graph.node:
            node.output[:] = [name and name + suffix for name in node.output]
        for name in self.results:
            code = type_code(self.dtypes[name])
            graph.output.append(helper.make_tensor_value_info(name + suffix, code, None))
        return graph

    def replace(self, graph, nodes):
        nodes = [*graph.node[: self.begin], *nodes, *graph.node[self.end :]]
        kept = [copy(node) for node in nodes]
        del graph.node[:]
        graph.node.extend(kept)


def scalar(name, dtype):
    return helper.make_tensor_value_info(name, dtype, [])


def add_constant(d, graph, value):
    graph.initializer.append(numpy_helper.from_array(np.array(value), d.fresh_name()))
    return graph.initializer[-1].name


def make_failing(d, branch):
    """Adds a Reshape that cannot work, which only folding shows. Other runs must not mind."""
    output = d.rng.choice(branch.output)
    size, more, target, result = (d.fresh_name() for _ in range(4))
    one, rest = (add_constant(d, d.model.graph, [number]) for number in (1, -1))
    branch.node.extend(
        [
            helper.make_node("Size", [output.name], [size]),
            helper.make_node("Add", [size, one], [more]),
            helper.make_node("Concat", [more, rest], [target], axis=0),
            helper.make_node("Reshape", [output.name, target], [result]),
        ]
    )
    output.name = result


def into_branches(d, run):
    graph = d.model.graph
    if d.chance(0.3):
        condition = add_constant(d, graph, d.chance(0.5))
    else:
        graph.input.append(scalar(condition := d.fresh_name(), TensorProto.BOOL))
    suffix = d.fresh_name()
    first, second = run.as_graph(suffix), run.as_graph(d.choose(suffix, d.fresh_name()))
    output = d.rng.choice(second.output)
    if d.chance(0.7) and output.type.tensor_type.elem_type == TensorProto.FLOAT:
        doubled = d.fresh_name()
        ranks = [value.rank for value in d.values if value.name in run.results]
        # A later Concat would let empty operands of the wrong shape through unseen.
        is_joined = any(node.op_type == "Concat" for node in all_nodes(run.later))
        may_grow = min(ranks) > 0 and d.opset >= 11 and not is_joined
        op, attributes = d.choose(("Add", {}), *[("Concat", {"axis": 0})] * may_grow)
        second.node.append(helper.make_node(op, [output.name] * 2, [doubled], **attributes))
        output.name = doubled
    elif d.chance(0.4) and d.opset >= 9:
        make_failing(d, second)
    return [helper.make_node("If", [condition], run.results, then_branch=first, else_branch=second)]


def into_loop(d, run):
    """A body that carries each result, and feeds it back in place of a like operand."""
    graph, body = d.model.graph, run.as_graph(d.fresh_name())
    values = {value.name: value for value in d.values}
    read = [values[n] for node in body.node for n in node.input if n in values]
    go, again = d.fresh_name(), d.fresh_name()
    body.input.extend([scalar(d.fresh_name(), TensorProto.INT64), scalar(go, TensorProto.BOOL)])
    starts = []
    for result in map(values.get, run.results):
        like = [v for v in read if (v.dtype, v.dims) == (result.dtype, result.dims)]
        carried = helper.make_tensor_value_info(d.fresh_name(), type_code(result.dtype), None)
        body.input.append(carried)
        starts.append(like[0].name if like else add_constant(d, graph, result.dtype.type(0)))
        for node in body.node:
            node.input[:] = [carried.name if name == starts[-1] else name for name in node.input]
    body.node.append(helper.make_node("Identity", [go], [again]))
    body.output.insert(0, scalar(again, TensorProto.BOOL))
    operands = [add_constant(d, graph, d.choose(1, 2, 2)), add_constant(d, graph, True), *starts]
    stacks = [d.fresh_name()] * d.chance(0.4)
    for stack in stacks:
        body.node.append(helper.make_node("Identity", [body.output[-1].name], [d.fresh_name()]))
        body.output.add(name=body.node[-1].output[0], type=body.output[-1].type)
        d.outputs.append(stack)
    return [helper.make_node("Loop", operands, run.results + stacks, body=body)]


def like_opsets(nodes, opset):
    """The opsets in which the nodes mean the same, any of which their function may import."""

    def versions(version):
        known = (n.op_type for n in nodes if not n.domain and onnx.defs.has(n.op_type, version))
        return [onnx.defs.get_schema(op, version).since_version for op in known]

    return [other for other in range(9, 25) if versions(other) == versions(opset)]


def into_function(d, run):
    if d.opset < 9:  # Its Constant nodes could not hold integers.
        raise Unfit
    inner = {name for node in all_nodes(run.body) for name in node.output}
    outer = {v.name for v in [*d.model.graph.input, *d.model.graph.initializer]}
    outer |= set(produced(d.model.graph)) - inner
    read = (name for node in all_nodes(run.body) for name in node.input if name in outer)
    operands = list(dict.fromkeys(read))
    if all(opset.domain != "local" for opset in d.model.opset_import):
        d.model.opset_import.add(domain="local", version=1)
    call = helper.make_node(d.fresh_name(), operands, run.results, domain="local")
    attributes = [a for node in run.body.node for a in node.attribute if not a.HasField("g")]
    if attributes and d.chance(0.4):
        passed = d.rng.choice(attributes)
        call.attribute.append(passed)
        passed.CopyFrom(
            onnx.AttributeProto(name=passed.name, type=passed.type, ref_attr_name=passed.name)
        )
    names = [attribute.name for attribute in call.attribute]
    function = helper.make_function(
        "local", call.op_type, operands, run.results, run.body.node, d.model.opset_import, names
    )
    if d.chance(0.3):
        standard = next(opset for opset in function.opset_import if not opset.domain)
        standard.version = d.choose(d.opset, *like_opsets(list(all_nodes(run.body)), d.opset))
    d.model.functions.append(function)
    return [call]


def nest(d):
    run = Run(d)
    run.replace(
        d.model.graph, d.choose(into_branches, into_branches, into_loop, into_function)(d, run)
    )
