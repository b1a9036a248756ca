"""Identity and Dropout."""

import pytest

from harness import optimized_ops

CONSTANTS = "<float ratio = {0}, bool no = {0}, bool yes = {1}>"


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("a = Identity(x) b = Identity(a) y = Sin(b)", {"Sin": 1}),
        ("y = Identity(x)", {"Identity": 1}),
        ("a = Dropout(x) y = Sin(a)", {"Sin": 1}),
        ("a, mask = Dropout(x, ratio, no) y = Sin(a)", {"Sin": 1}),
        ("a = Dropout(x, ratio, yes) y = Sin(a)", {"Dropout": 1, "Sin": 1}),
        ("a = Dropout(x, ratio, training) y = Sin(a)", {"Dropout": 1, "Sin": 1}),
    ],
)
def test_what_only_passes_a_value_on_goes(body, left):
    text = f"g (float[N] x, bool training) => (float[N] y) {CONSTANTS} {{ {body} }}"
    assert optimized_ops(text) == left


def test_a_dropout_stays_for_a_mask_that_is_read():
    text = "g (float[N] x) => (float[N] y, bool[N] mask) { a, mask = Dropout(x) y = Sin(a) }"
    assert optimized_ops(text) == {"Dropout": 1, "Sin": 1}
