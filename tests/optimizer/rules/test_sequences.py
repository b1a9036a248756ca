"""Sequences and optionals whose items are known."""

import pytest
from layers import left

from harness import optimized_ops

INPUTS = "float[N,7] a, float[N,7] b, int64 k"
CONSTANTS = {"i0": 0, "i1": 1, "last": -1, "three": 3, "sizes": [2, 5]}
BUILT = "e = SequenceEmpty() p = SequenceInsert(e, a) s = SequenceInsert(p, b, i0)"
PAIR = "p = SequenceAt(s, i0) q = SequenceAt(s, last) y = Concat<axis = 1>(q, p)"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{BUILT} t = SequenceAt(s, last) y = Relu(t)", "Relu"),
        ("s = SequenceConstruct(a, b) y = SequenceAt(s, k)", "SequenceAt SequenceConstruct"),
        (f"{BUILT} r = SequenceErase(s, i0) t = SequenceAt(r, i0) y = Relu(t)", "Relu"),
        (f"{BUILT} y = SequenceLength(s)", ""),
        (f"{BUILT} y = ConcatFromSequence<axis = -1>(s)", "Concat"),
        (
            f"{BUILT} y = ConcatFromSequence<axis = -1, new_axis = 1>(s)",
            "Concat Unsqueeze Unsqueeze",
        ),
        (
            "s = SequenceConstruct(a, b) y = ConcatFromSequence<axis = 0, new_axis = 1>(s)",
            "ConcatFromSequence SequenceConstruct",
        ),
        (f"s = SplitToSequence<axis = 1>(a, three) {PAIR}", "Concat Split"),
        (f"s = SplitToSequence<axis = 1>(a, sizes) {PAIR}", "Concat Split"),
        ("s = SplitToSequence<axis = 1>(a, three) y = SequenceAt(s, last)", "Slice"),
        ("s = SplitToSequence(a) y = SequenceAt(s, i1)", "Slice"),
        ("s = SplitToSequence(a, three) y = SequenceAt(s, last)", "SequenceAt SplitToSequence"),
        ("s = SplitToSequence<keepdims = 0>(a) y = SequenceAt(s, k)", "Gather"),
        ("s = SplitToSequence(a, three) t = ConcatFromSequence<axis = 0>(s) y = Relu(t)", "Relu"),
        (
            "s = SplitToSequence(a) y = ConcatFromSequence<axis = 1>(s)",
            "ConcatFromSequence SplitToSequence",
        ),
        ("o = Optional(a) t = OptionalGetElement(o) y = Relu(t)", "Relu"),
        ("t = OptionalGetElement(a) y = Relu(t)", "Relu"),
        ("o = Optional(a) y = OptionalHasElement(o)", ""),
    ],
)
def test_sequences(body, expected):
    # The standard's own inference loses the rank of what starts as an empty sequence.
    dims = "?,?,?" if "new_axis" in body else "?,?"
    output = f"float[{dims}] y" if BUILT in body and expected else "y"
    assert left(INPUTS, body, outputs=output, **CONSTANTS) == expected


def test_the_only_piece_of_a_constant():
    text = """g (float[2,1] x) => (float[2,1] y, float[?,?,?] z)
        <float[2,1] c = {3, 4}, int64 i = {0}> {
        s = SplitToSequence<axis = 1>(c) t = SequenceAt(s, i) y = Add(x, t)
        z = ConcatFromSequence<axis = 0, new_axis = 1>(s) }"""
    assert "SequenceAt" not in optimized_ops(text)
