"""Proof that the checks notice a wrong model, and excuse no more than they must.

Each test puts a result of its own in the place of Regraft's.
"""

from collections import Counter

import pytest

from generated import causes, oracle
from generated.oracle import Case, Fault
from generated.shrink import fault_of, shrink
from harness import ops, parse


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [(b"Sub", b"Add", "not exact"), (b"Sub", b"And", "invalid"), (b"rows", b"cols", "interface")],
)
def test_a_planted_fault_is_found_and_shrunk(old, new, kind, monkeypatch):
    monkeypatch.setattr(
        oracle, "optimize", lambda data, *options: (data.replace(old, new), Counter())
    )
    model = parse("""g (float[rows,3] x) => (float[?,?] y)
                     { a = Sin(x) b = Sub(a, x) c = Neg(b) d = Mul(c, a) y = Floor(d) }""")
    small, fault = shrink(model, fault_of(model))
    assert fault.kind == kind
    assert sum(ops(small).values()) == 1


def verdict(monkeypatch, head, before, after, exact=False):
    """The kind of fault, or the excuses, if `before` becomes `after` by default or always."""
    original, result = (parse(f"g {head} {{ {body} }}") for body in (before, after))

    def optimize(data, *options):
        return (
            data if "--exact" in options and not exact else result.SerializeToString()
        ), Counter()

    monkeypatch.setattr(oracle, "optimize", optimize)
    case = Case(original)
    try:
        case.check()
    except Fault as fault:
        return fault.kind
    return case.excuses


@pytest.mark.parametrize(
    "bystander",
    [
        "b = Less(x, k) z = Where(b, x, k)",
        "h = Cast<to=10>(x) s = Sin(h) z = Cast<to=1>(s)",
        "z = RandomUniformLike(x)",
        "l = Log(x) z = Hardmax(l)",
    ],
)
@pytest.mark.parametrize(
    ("wrong", "exact", "kind"),
    [("y = Mul(x, third)", True, "not exact"), ("y = Div(x, near)", False, "wrong")],
)
def test_a_cause_excuses_no_other_output(bystander, wrong, exact, kind, monkeypatch):
    head = """(float[8] x) => (float[8] y, float[8] z)
              <float k = {3}, float third = {0.33333334}, float near = {3.0001}>"""
    before, after = f"{bystander} y = Div(x, k)", f"{bystander} {wrong}"
    assert verdict(monkeypatch, head, before, after, exact) == kind


@pytest.mark.parametrize(
    ("before", "after", "excuse"),
    [
        ("r = RandomUniformLike(x) y = Neg(r)", "y = Neg(x)", causes.RANDOM),
        ("a = Abs(x) y = Pow(a, k)", "a = Abs(x) s = Sqrt(a) y = Mul(s, a)", causes.POWER),
    ],
)
def test_a_cause_excuses_what_is_computed_from_it(before, after, excuse, monkeypatch):
    head = "(float[64] x) => (float[64] y) <float k = {1.5}>"
    assert excuse in verdict(monkeypatch, head, before, after, exact=True)


@pytest.mark.parametrize(("deviation", "is_wrong"), [(4, False), (1e-6, True)])
def test_inputs_cancel_the_constants(deviation, is_wrong, monkeypatch):
    head = f"""(float[2] x) => (float[2] y) <float[2] mean = {{0.1, 10.1}}, float b = {{0.7}},
               float[2] deviation = {{3, {deviation}}}>"""
    before = "c = Sub(x, mean) s = Div(c, deviation) y = Add(s, b)"
    after = "m = Div(mean, deviation) t = Sub(b, m) s = Div(x, deviation) y = Add(s, t)"
    assert (verdict(monkeypatch, head, before, after) == "wrong") == is_wrong


@pytest.mark.parametrize(("divisor", "is_wrong"), [(3, False), (32768, True)])
def test_float16_weights_underflow(divisor, is_wrong, monkeypatch):
    head = (
        f"""(float16[8] x) => (float16[8] y) <float d32 = {{{divisor}}}, float w32 = {{0.005}}>"""
    )
    casts = "d = Cast<to=10>(d32) w = Cast<to=10>(w32) "
    before, after = casts + "s = Div(x, d) y = Mul(s, w)", casts + "s = Div(w, d) y = Mul(x, s)"
    assert (verdict(monkeypatch, head, before, after) == "wrong") == is_wrong


@pytest.mark.parametrize(("last", "is_wrong"), [("Identity", False), ("Floor", True)])
def test_a_chain_before_a_step_keeps_every_bit(last, is_wrong, monkeypatch):
    head = "(float[32] x) => (float[32] y) <float a = {3}, float b = {0.3}, float k = {10}>"
    before, after = f"p = Mul(x, a) q = Div(p, b) y = {last}(q)", f"q = Mul(x, k) y = {last}(q)"
    assert (verdict(monkeypatch, head, before, after) == "wrong") == is_wrong


def test_a_result_runs_with_optimizations_on(monkeypatch):
    """ONNX Runtime turns a Gather of a Range into a Slice, which ends elsewhere."""
    head = """(float[4] x, int64 n) => (float[?] y) <int64 back = {-1}, int64[1] flat = {-1}>"""
    before = "r = Range(n, back, back) i = Reshape(r, flat) y = Gather(x, i)"
    after = "i = Range(n, back, back) y = Gather(x, i)"
    assert verdict(monkeypatch, head, before, after) == "wrong with optimizations on"
