"""A small decoder with grouped heads and a cache, spelled as PyTorch exports one, and greedy
generation with any such model."""

import numpy as np
import onnx

HEADS, KEY_HEADS, WIDTH, VOCABULARY, LAYERS = 4, 2, 8, 50, 2

PREAMBLE = """
    x0 = Gather(embedding, input_ids)
    ids_shape = Shape(input_ids)  past_shape = Shape(past_k0)
    length = Gather(ids_shape, one)  start = Gather(past_shape, two)  total = Add(start, length)
    places = Range(start, total, one)  keys = Range(zero, total, one)
    rows = Unsqueeze(places, last)  earlier = LessOrEqual(keys, rows)
    real = Cast<to = 9>(attention_mask)  real_keys = Gather<axis = 1>(real, keys)
    real4 = Unsqueeze(real_keys, middle)  seen = And(earlier, real4)
    mask = Where(seen, nothing, fill)
    steps = Cast<to = 1>(rows)  half = Mul(steps, rates)  angles = Concat<axis = -1>(half, half)
    cos = Cos(angles)  sin = Sin(angles)
"""
HEADS_OF = """
    {p}a{n} = MatMul(x{n}, w{p}{n})  {p}b{n} = Reshape({p}a{n}, by_heads)
    {p}{n} = Transpose<perm = [0, 2, 1, 3]>({p}b{n})
"""
ROTATED = """
    {p}c{n}, {p}d{n} = Split<axis = -1>({p}{n}, halves)  {p}e{n} = Neg({p}d{n})
    {p}f{n} = Concat<axis = -1>({p}e{n}, {p}c{n})
    {p}g{n} = Mul({p}{n}, cos)  {p}h{n} = Mul({p}f{n}, sin)  {p}r{n} = Add({p}g{n}, {p}h{n})
"""
CACHED = """
    present_{p}{n} = Concat<axis = -2>(past_{p}{n}, {new})
    {p}i{n} = Unsqueeze(present_{p}{n}, third)  {p}j{n} = Expand({p}i{n}, copies)
    {p}l{n} = Shape<start = 2>(present_{p}{n})  {p}m{n} = Concat<axis = 0>(front, {p}l{n})
    all_{p}{n} = Reshape({p}j{n}, {p}m{n})
"""
ATTENDED = """
    kt{n} = Transpose<perm = [0, 1, 3, 2]>(all_k{n})  dots{n} = MatMul(qr{n}, kt{n})
    scores{n} = {scaled}  masked{n} = Add(scores{n}, mask)  soft{n} = Softmax(masked{n})
    nan{n} = IsNaN(soft{n})  weights{n} = Where(nan{n}, nothing, soft{n})
    sums{n} = MatMul(weights{n}, all_v{n})  tokens{n} = Transpose<perm = [0, 2, 1, 3]>(sums{n})
    joined{n} = Reshape(tokens{n}, flat)  out{n} = MatMul(joined{n}, wo{n})
    x{next} = Add(x{n}, out{n})
"""


def small_decoder(opset=18, fill=-np.inf, softcap=False):
    rng, hidden = np.random.default_rng(0), HEADS * WIDTH
    weights = {"embedding": (VOCABULARY, hidden), "head": (hidden, VOCABULARY)}
    body, inputs, outputs = PREAMBLE, "", ""
    for n in range(LAYERS):
        weights |= {f"w{p}{n}": (hidden, hidden) for p in "qo"}
        weights |= {f"w{p}{n}": (hidden, KEY_HEADS * WIDTH) for p in "kv"}
        body += "".join(HEADS_OF.format(p=p, n=n) for p in "qkv")
        body += "".join(ROTATED.format(p=p, n=n) for p in "qk")
        body += CACHED.format(p="k", n=n, new=f"kr{n}") + CACHED.format(p="v", n=n, new=f"v{n}")
        body += ATTENDED.format(
            n=n, next=n + 1, scaled=f"Tanh(dots{n})" if softcap else f"Mul(dots{n}, scale)"
        )
        for p in "kv":
            inputs += f", float[batch, {KEY_HEADS}, past, {WIDTH}] past_{p}{n}"
            outputs += f", float[batch, {KEY_HEADS}, ?, {WIDTH}] present_{p}{n}"
    model = onnx.parser.parse_model(f"""<ir_version: 11, opset_import: ["" : {opset}]>
        g (int64[batch, length] input_ids, int64[batch, total] attention_mask {inputs})
        => (float[batch, length, {VOCABULARY}] logits {outputs})
        {{ {body} logits = MatMul(x{LAYERS}, head) }}""")
    constants = {name: rng.normal(0, 0.3, shape) for name, shape in weights.items()}
    constants |= {"zero": 0, "one": 1, "two": 2, "last": [-1], "middle": [1, 2], "third": [2]}
    constants |= {"nothing": 0.0, "fill": fill, "scale": WIDTH**-0.5, "halves": [WIDTH // 2] * 2}
    constants |= {"rates": 100.0 ** -np.linspace(0, 1, WIDTH // 2), "front": [0, HEADS]}
    constants |= {"by_heads": [0, 0, -1, WIDTH], "flat": [0, 0, hidden]}
    constants |= {"copies": [1, 1, HEADS // KEY_HEADS, 1, 1]}
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def generate(runner, tokens, mask, count):
    """The next `count` tokens of each sequence, and the logits of each step."""
    past = runner.get_inputs()[2:]
    cache = [np.zeros((len(tokens), p.shape[1], 0, p.shape[3]), np.float32) for p in past]
    chosen, steps = [], []
    for _ in range(count):
        feed = {"input_ids": tokens, "attention_mask": mask}
        feed |= {value.name: part for value, part in zip(past, cache, strict=True)}
        logits, *cache = runner.run(None, feed)
        tokens = logits[:, -1:].argmax(-1)
        mask = np.concatenate([mask, np.ones_like(tokens)], 1)
        chosen.append(tokens)
        steps.append(logits)
    return np.concatenate(chosen, 1), steps
