"""Makes a valid model from a seed: a mutated motif or nothing, grown at random, then nested."""

import contextlib
import random

import numpy as np
import onnx
from onnx import helper

from generated.draft import Draft, Unfit
from generated.feeds import all_feeds, feed
from generated.mutations import MUTATIONS, OPSETS, some
from generated.nesting import nest
from generated.running import complete, copy, prefixed, produced, ran, run, set_outputs
from generated.steps import DTYPES, STEPS, THEMES, constant
from harness import all_nodes


def mutated(rng, model, count):
    """The model after up to `count` mutations that leave it running."""
    for _ in range(4 * count):
        trial = copy(model)
        with contextlib.suppress(Unfit):
            rng.choice(MUTATIONS)(rng, trial)
            set_outputs(trial, [value.name for value in trial.graph.output])
            if trial != model and any(map(ran, run(trial, all_feeds(trial)[:4]))):
                model, count = trial, count - 1
        if count == 0:
            break
    return model


def from_motif(rng, motif, changes):
    model = onnx.load_from_string(motif)
    set_outputs(model, [value.name for value in model.graph.output])
    return Draft(rng, mutated(rng, model, changes))


def from_nothing(rng):
    opsets = [helper.make_opsetid("", rng.choice(OPSETS))]
    d = Draft(
        rng, helper.make_model(onnx.GraphProto(name="g"), opset_imports=opsets, ir_version=10)
    )
    if d.chance(0.15):
        d.attempt(constant)
    else:
        d.input(d.choose("float16", *["float32"] * 7) if d.chance(0.75) else rng.choice(DTYPES))
        d.model.graph.MergeFrom(d.piece)
    return d


def graft(d, motif):
    """The motif once more, mutated anew, on the draft's values: so matches overlap and share."""
    twin = onnx.load_from_string(motif)
    set_outputs(twin, [value.name for value in twin.graph.output])
    graph = prefixed(mutated(d.rng, twin, d.choose(0, 1)).graph, d.fresh_name())
    inputs = {value.name for value in d.model.graph.input}
    for wanted in graph.input:
        sample = feed(wanted, d.scenarios[0])

        def is_like(value, sample=sample):
            array = value.arrays[d.scenarios[0]]
            return (array.dtype, array.shape) == (sample.dtype, sample.shape)

        like = [value.name for value in d.values if is_like(value)]
        source = some(d.rng, [name for name in like if name in inputs or d.chance(0.5)])
        d.piece.node.append(helper.make_node("Identity", [source], [wanted.name]))
    d.piece.node.extend(graph.node)
    d.piece.initializer.extend(graph.initializer)


def grow(d, count):
    theme = d.rng.choice(THEMES)
    for _ in range(count):
        d.attempt(d.rng.choice(theme if d.chance(0.75) else STEPS))
    read = {name for node in all_nodes(d.model.graph) for name in node.input}
    tensors = {value.name for value in d.values}
    for name in produced(d.model.graph):
        if name in tensors and d.chance(0.04 if name in read else 0.9):
            d.outputs.append(name)


def add_value_info(d):
    """As exporters leave it, but for the few shapes that ONNX infers wrongly."""
    seen = {value.name: value.dims for value in d.values}
    for hint in onnx.shape_inference.infer_shapes(d.model).graph.value_info:
        dims = [dim.dim_value or None for dim in hint.type.tensor_type.shape.dim]
        if dims == seen.get(hint.name):
            d.model.graph.value_info.append(hint)


def to_ir_3(model):
    """In which every initializer is also an input."""
    model.ir_version = 3
    for tensor in model.graph.initializer:
        declared = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.append(declared)


def attempt(rng, motif, intact):
    changes = 0 if intact else rng.choice([1, 1, 1, 2, 2, 3, 4])
    d = from_motif(rng, motif, changes) if motif else from_nothing(rng)
    if motif and not intact and d.chance(0.3):
        d.attempt(lambda d: graft(d, motif))
    grow(d, rng.choice([0, changes, 2 * changes]) if motif else rng.randint(4, 12))
    if not d.model.graph.node or not d.outputs:
        raise Unfit
    while d.chance(0.22):
        with contextlib.suppress(Unfit):
            nest(d)
    set_outputs(d.model, d.outputs)
    if d.opset < 10 and not d.model.functions and d.chance(0.4):
        to_ir_3(d.model)
    if not complete(d.model):
        raise Unfit
    if d.opset > 10 and d.chance(0.25):
        add_value_info(d)
    return d.model


def generate(seed, motifs):
    """Even seeds go through the motifs in turn, and odd ones start from nothing.

    In the second turn the motifs stay intact, so that every rule meets every scenario.
    """
    rng, motif, turn = random.Random(seed), None, 0
    if seed % 2 == 0:
        # What becomes of a motif does not depend on which others there are.
        turn, place = divmod(seed // 2, len(motifs))
        motif = motifs[place]
        rng = random.Random(motif + str(turn).encode())
    with np.errstate(all="ignore"):
        for failures in range(100):
            with contextlib.suppress(Unfit):
                return attempt(rng, motif if failures < 3 else None, intact=turn == 1)
    raise AssertionError(f"seed {seed} gives no valid graph")
