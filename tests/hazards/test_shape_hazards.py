"""Shapes that are less certain than they look."""

import numpy as np
import pytest
from hazard import checked

from harness import ops, optimize, parse, session


def test_a_zero_copies_a_dim_of_the_immediate_input():
    text = """g (float[2,3,4] x) => (float[?,?,?] y)
              <int64[3] a = {4, 3, 2}, int64[3] b = {0, 6, -1}>
              { t = Reshape(x, a) y = Reshape(t, b) }"""
    checked(text, x=np.arange(24).reshape(2, 3, 4), gives=np.arange(24).reshape(4, 6, 1))


def test_a_target_with_a_real_zero():
    text = """g (float[N,0] x) => (float[?,?,?] y) <int64[2] c = {0, 5}>
              { n = Shape<end = 1>(x) s = Concat<axis = 0>(c, n)
                y = Reshape<allowzero = 1>(x, s) }"""
    checked(text, x=np.zeros((3, 0)), gives=np.zeros((0, 5, 3)))


@pytest.mark.parametrize("batch", [0, 1, 3])
@pytest.mark.parametrize("length", [0, 2])
def test_a_computed_target_at_every_size(batch, length):
    text = """g (float[N,2,L,3] x) => (float[?,?,?] y)
        <int64[1] first = {0}, int64[1] third = {2}, int64[1] six = {6}> {
        s = Shape(x) n = Gather(s, first) l = Gather(s, third)
        target = Concat<axis = 0>(n, l, six) y = Reshape<allowzero = 1>(x, target) }"""
    x = np.arange(batch * length * 6).reshape(batch, 2, length, 3)
    checked(text, x=x, gives=x.reshape(batch, length, 6))


@pytest.mark.parametrize("dims", [("?", "?"), ("N", "M"), ("-1", "-1")])
@pytest.mark.parametrize("sizes", [(1, 3), (3, 1)])
def test_unknown_dims_are_not_equal(dims, sizes):
    text = f"""g (float[{dims[0]}] x, float[{dims[1]}] z) => (int64[3] y) {{
        t = Add(x, z) a = Shape(x) b = Shape(z) c = Shape(t) y = Concat<axis = 0>(a, b, c) }}"""
    checked(text, x=np.ones(sizes[0]), z=np.ones(sizes[1]), gives=[*sizes, 3])


@pytest.mark.parametrize(
    ("inner", "outer"),
    [
        (slice(1, 99, 1), slice(1, 3, 1)),
        (slice(0, 7, 2), slice(1, 99, 2)),
        (slice(-5, -1, 1), slice(-99, -1, 1)),
        (slice(-1, -99, -1), slice(1, 4, 1)),
        (slice(2, 4, 1), slice(1, 6, 1)),
    ],
)
@pytest.mark.parametrize("size", ["8", "N"])
def test_slice_of_slice(inner, outer, size):
    bounds = {"a": inner.start, "b": inner.stop, "c": inner.step, "last": -1, "one": 1}
    bounds |= {"d": outer.start, "e": outer.stop, "f": outer.step}
    constants = ", ".join(f"int64[1] {name} = {{{bound}}}" for name, bound in bounds.items())
    text = f"""g (float[1,{size}] x) => (float[1,?] y) <{constants}>
               {{ t = Slice(x, a, b, last, c) y = Slice(t, d, e, one, f) }}"""
    checked(text, x=[range(8)], gives=[range(8)[inner][outer]])


def test_the_same_shape_is_not_the_same_value():
    text = """g (float[3] x) => (float[3] y) <int64[1] back = {-1}, int64[1] end = {-9}>
              { y = Slice(x, back, end, back, back) }"""
    checked(text, x=[1, 2, 3], gives=[3, 2, 1])
    text = "g (float[2,2] x) => (float[2,2] y) { y = Transpose(x) }"
    checked(text, x=[[1, 2], [3, 4]], gives=[[1, 3], [2, 4]])


@pytest.mark.parametrize(("first", "second"), [(0, 0), (1, 0), (-1, 1), (-2, -2), (2, -4)])
def test_unsqueeze_of_unsqueeze(first, second):
    text = f"""g (float[N,M] x) => (float[?,?,?,?] y)
               <int64[1] a = {{{first}}}, int64[1] b = {{{second}}}>
               {{ t = Unsqueeze(x, a) y = Unsqueeze(t, b) }}"""
    x = np.arange(6).reshape(2, 3)
    checked(text, x=x, gives=np.expand_dims(np.expand_dims(x, first), second))


@pytest.mark.parametrize(("rows", "result"), [(1, [3]), (2, [2, 3])])
def test_squeeze_without_axes_depends_on_the_run(rows, result):
    text = "g (float[N,1,3] x) => (int64[?] y) { t = Squeeze(x) y = Shape(t) }"
    checked(text, x=np.ones((rows, 1, 3)), gives=result)


def test_the_last_piece_of_a_sequence_is_shorter():
    text = """g (float[5] x) => (float[?] y) <int64 size = {2}, int64 last = {-1}>
              { s = SplitToSequence(x, size) y = SequenceAt(s, last) }"""
    checked(text, x=range(5), gives=[4])


def test_value_info_that_contradicts_inference_is_dropped():
    text = "g (float[N,3] x) => (int64[2] y) <float[7,7] t> { t = Relu(x) y = Shape(t) }"
    result = session(optimize(parse(text))).run(None, {"x": np.ones((2, 3), np.float32)})[0]
    assert list(result) == [2, 3]


def test_value_info_is_stale_after_pinning():
    text = "g (float[N,3] x) => (int64[2] y) <float[N,3] t> { t = Relu(x) y = Shape(t) }"
    after = checked(text, "--input-shape", "x:4,3", x=np.ones((4, 3)), gives=[4, 3])
    assert set(ops(after)) <= {"Identity"}


@pytest.mark.parametrize(("x", "y"), [("2,1", "?,?"), ("1,1,3", "?,?,?")])
def test_a_slope_that_is_larger_than_its_operand_leaves_the_model_valid(x, y):
    checked(f"g (float[{x}] x, float[2,3] s) => (float[{y}] y) {{ t = PRelu(x, s) y = Neg(t) }}")


@pytest.mark.parametrize(
    "nodes",
    [
        "e = Expand(x, none) r = Relu(e)",
        "s = Shape(x) t = Mul(s, none) p = Sin(x) r = Expand(p, t)",
    ],
)
def test_the_runtime_does_not_drop_an_expand_to_no_elements(nodes):
    head = "g (float[1,1] x) => (float[?,?] y) <int64[2] none = {0, 1}>"
    assert "Expand" not in ops(checked(f"{head} {{ {nodes} y = Softmax(r) }}"))
