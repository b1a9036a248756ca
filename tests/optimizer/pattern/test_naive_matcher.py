"""The compiled matcher against one that tries everything, on random graphs and patterns.

A pattern is a tuple: its kind, then its parts. Each becomes a `once` rule, and the trace tells
which rule fired at which value, so the tree of rules is tested along with the search."""

import random
import re
from collections import Counter

import onnx
import pytest

from harness import parse, regraft

ARITY = {"Neg": 1, "Abs": 1, "Elu": 1, "Add": 2, "Mul": 2, "Sub": 2, "Sum": 3}
COMMUTATIVE = {"Add", "Mul", "Sum"}
CONSTANTS = {"k1": 1, "k2": 2}


def random_graph(rng):
    """Maps each value to its op, alpha and operands. No two are equal, and none is constant."""
    nodes, seen, values = {}, set(), ["p", "q"]
    while len(nodes) < 40:
        op = rng.choice(list(ARITY))
        operands = [rng.choice(values[-6:])]
        operands += rng.choices(values[-6:] + list(CONSTANTS), k=ARITY[op] - 1)
        rng.shuffle(operands)
        alpha = rng.choice([1, 2]) if op == "Elu" else None
        if (op, alpha, *sorted(operands)) not in seen:
            seen.add((op, alpha, *sorted(operands)))
            values.append(f"v{len(nodes)}")
            nodes[values[-1]] = (op, alpha, operands)
    return nodes


def random_call(rng, depth):
    op = rng.choice(list(ARITY))
    ops = [op, rng.choice(list(ARITY))] if rng.random() < 0.2 else [op]
    operands = [random_pattern(rng, depth + 1) for _ in range(ARITY[op])]
    if rng.random() < 0.2:
        operands[rng.randrange(len(operands))] = ("rest",)
    alpha = rng.choice([None, 1, 2]) if ops == ["Elu"] else None
    return ("call", ops, depth > 0 and rng.random() < 0.2, alpha, operands)


def random_pattern(rng, depth):
    roll = rng.random() if depth < 3 else rng.random() / 2
    if roll < 0.3:
        return ("name", rng.choice("abc"))
    if roll < 0.5:
        return rng.choice([("any",), ("any",), ("const",), ("number", 1), ("input", "p")])
    if roll < 0.8:
        return random_call(rng, depth)
    kind = rng.choice(["either", "either", "both", "skip", "repeat"])
    if kind in ("skip", "repeat"):
        return (kind, rng.choice(["Neg", "Abs"]), random_pattern(rng, depth + 1))
    return (kind, random_pattern(rng, depth + 1), random_pattern(rng, depth + 1))


def spelled(pattern):
    match pattern:
        case ("call", ops, single, alpha, operands):
            attribute = f"<alpha = {alpha}>" if alpha else ""
            inner = ", ".join(map(spelled, operands))
            return f"({' | '.join(ops)}){'!' * single}{attribute}({inner})"
        case ("either" | "both" as kind, left, right):
            return f"({spelled(left)} {'|' if kind == 'either' else '&'} {spelled(right)})"
        case ("skip" | "repeat" as kind, op, inner):
            return f"{op}{'?' if kind == 'skip' else '*'}({spelled(inner)})"
        case ("input", name):
            return f'input("{name}")'
        case ("name" | "number", text):
            return str(text)
    return {"any": "_", "const": "const", "rest": "..."}[pattern[0]]


class Naive:
    """Each method yields the bindings of every way to match."""

    def __init__(self, nodes, uses):
        self.nodes, self.uses = nodes, uses

    def operands(self, patterns, values, bound):
        if not patterns:
            yield from [] if values else [bound]
        elif patterns[0] == ("rest",):
            for taken in range(len(values) + 1):
                yield from self.operands(patterns[1:], values[taken:], bound)
        elif values:
            for more in self.ways(patterns[0], values[0], bound):
                yield from self.operands(patterns[1:], values[1:], more)

    def ways(self, pattern, value, bound):
        op, alpha, operands = self.nodes.get(value, (None, None, []))
        match pattern:
            case ("call", ops, single, wanted, patterns):
                if op in ops and wanted in (None, alpha) and (not single or self.uses[value] == 1):
                    yield from self.operands(patterns, operands, bound)
                    if op in COMMUTATIVE and len(operands) == 2:
                        yield from self.operands(patterns, operands[::-1], bound)
            case ("either", left, right):
                yield from self.ways(left, value, bound)
                yield from self.ways(right, value, bound)
            case ("both", left, right):
                for more in self.ways(left, value, bound):
                    yield from self.ways(right, value, more)
            case ("skip" | "repeat" as kind, wanted, inner):
                if op == wanted:
                    yield from self.ways(inner if kind == "skip" else pattern, operands[0], bound)
                yield from self.ways(inner, value, bound)
            case ("name", name):
                if bound.get(name, value) == value:
                    yield {**bound, name: value}
            case _:
                fitting = [("any",), ("input", value), ("number", CONSTANTS.get(value))]
                if pattern in fitting or (pattern == ("const",) and value in CONSTANTS):
                    yield bound

    def matches(self, pattern, value):
        return next(self.ways(pattern, value, {}), None) is not None


def model_text(nodes, outputs):
    body = " ".join(
        f"{name} = {op}{f'<alpha = {alpha}.0>' if alpha else ''}({', '.join(operands)})"
        for name, (op, alpha, operands) in nodes.items()
    )
    results = ", ".join(f"float[2] {name}" for name in outputs)
    constants = "<float k1 = {1}, float k2 = {2}>"
    return f"g (float[2] p, float[2] q) => ({results}) {constants} {{ {body} }}"


@pytest.mark.parametrize("seed", range(40))
def test_the_first_rule_to_match_is_the_one_that_a_naive_matcher_finds(tmp_path, seed):
    rng = random.Random(seed)
    nodes = random_graph(rng)
    uses = Counter(operand for _, _, operands in nodes.values() for operand in operands)
    naive = Naive(nodes, uses)
    onnx.save(parse(model_text(nodes, [v for v in nodes if not uses[v]])), tmp_path / "in.onnx")

    # Those that match least go first, so that few are hidden by an earlier one.
    patterns = [random_call(rng, 0) for _ in range(200)]
    found = {id(p): [value for value in nodes if naive.matches(p, value)] for p in patterns}
    patterns.sort(key=lambda pattern: len(found[id(pattern)]))
    expected = {v: n for n, p in reversed(list(enumerate(patterns))) for v in found[id(p)]}

    rules = [f"rule r{n} once: {spelled(p)} => Sin(root);" for n, p in enumerate(patterns)]
    (tmp_path / "all.rules").write_text("\n".join(rules))
    files = [tmp_path / "in.onnx", tmp_path / "out.onnx", "--rules", tmp_path / "all.rules"]
    trace = regraft("optimize", *files, "--no-builtin", "--trace").stderr
    fired = {value: int(number) for number, value in re.findall(r"r(\d+) at (\w+)", trace)}
    assert fired == expected
    assert len(set(fired.values())) > 10
