"""Cuts a failing model down to a few nodes that fail in the same way."""

import onnx
import onnx.inliner

from generated.feeds import all_feeds
from generated.oracle import Case, Fault
from generated.running import complete, copy, declare, keep, produced, prune, ran, run, set_outputs
from harness import all_nodes, ops


def drop_unused(model):
    live = prune(model)
    keep(model.graph.input, lambda value: value.name in live)
    keep(model.graph.initializer, lambda tensor: tensor.name in live)
    keep(model.graph.value_info, lambda value: value.name in live)


def without(model, at, replacement):
    """The model with other nodes in the place of one."""
    trial = copy(model)
    del trial.graph.node[at]
    for node in reversed(replacement):
        trial.graph.node.insert(at, node)
    return trial


def alias(source, target):
    return onnx.helper.make_node("Identity", [source], [target])


def simpler(model):
    """Models that lack some part of this one, the boldest cuts first."""
    names, outputs = produced(model.graph), [value.name for value in model.graph.output]
    for chosen in [[name] for name in names] + [[n for n in outputs if n != o] for o in outputs]:
        if chosen and chosen != outputs:
            set_outputs(trial := copy(model), chosen)
            yield trial
    if model.functions:
        yield onnx.inliner.inline_local_functions(model)
    set_outputs(whole := copy(model), names)
    values = next(filter(ran, run(whole, all_feeds(model))), {})
    for at, node in reversed(list(enumerate(model.graph.node))):
        for branch in [a.g for a in node.attribute if node.op_type == "If"]:
            ends = [alias(v.name, name) for v, name in zip(branch.output, node.output, strict=True)]
            yield without(model, at, [*branch.node, *ends])
        if len(node.output) != 1 or (result := node.output[0]) in outputs:
            continue
        if declared := declare(result, [values.get(result)]):
            for dim, size in zip(
                declared.type.tensor_type.shape.dim, values[result].shape, strict=True
            ):
                dim.dim_value = size
            (trial := without(model, at, [])).graph.input.append(declared)
            yield trial
        for operand in node.input[:2]:
            trial = without(model, at, [])
            for reader in all_nodes(trial.graph):
                reader.input[:] = [operand if name == result else name for name in reader.input]
            yield trial


def fault_of(model, options=()):
    try:
        Case(model, options).check()
    except Fault as fault:
        return fault
    return None


def bulk(model):
    return len(model.functions), ops(model).total(), len(model.graph.output)


def shrink(model, fault, options=()):
    """The smallest model found, and its fault."""
    for trial in simpler(model):
        drop_unused(trial)
        if bulk(trial) >= bulk(model) or not complete(trial):
            continue
        if (found := fault_of(trial, options)) and found.kind == fault.kind:
            return shrink(trial, found, options)
    return model, fault
