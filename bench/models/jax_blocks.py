"""Attention as JAX's libraries spell it, two layers each, exported by jax2onnx."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import onnx
from flax import nnx
from jax import numpy as jnp
from jax2onnx import to_onnx

WIDTH, HEADS, HEAD, LENGTH, PAST = 64, 4, 16, 12, 7

# A function, and the shapes of its inputs.
Block = tuple[Callable[..., Any], list[Any]]


def flax_layers(mask_of: Callable[[Any], Any]) -> Block:
    rngs = nnx.Rngs(0)
    layers = [nnx.MultiHeadAttention(HEADS, WIDTH, decode=False, rngs=rngs) for _ in range(2)]

    def call(x: Any, tokens: Any) -> Any:
        for layer in layers:
            x = x + layer(x, mask=mask_of(tokens > 0))
        return x

    return call, [("batch", LENGTH, WIDTH), jax.ShapeDtypeStruct(("batch", LENGTH), jnp.int32)]


def flax_encoder() -> Block:
    return flax_layers(lambda real: real[:, None, None, :])


def flax_causal() -> Block:
    return flax_layers(lambda real: real[:, None, None, :] & jnp.tri(LENGTH, dtype=bool))


def rotated(x: Any, start: int) -> Any:
    """Of [batch, length, heads, width], half by half."""
    rates = 10000.0 ** (-jnp.arange(HEAD // 2) / (HEAD // 2))
    angles = (start + jnp.arange(x.shape[1]))[None, :, None, None] * rates
    cos, sin, (first, second) = jnp.cos(angles), jnp.sin(angles), jnp.split(x, 2, -1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)


def grouped(attend: Callable[[Any, Any, Any, Any], Any]) -> Block:
    """A decoder with two key heads, a rotation and a cache."""
    rngs = nnx.Rngs(0)
    layers = [[nnx.Linear(WIDTH, n * HEAD, rngs=rngs) for n in (HEADS, 2, 2)] for _ in range(2)]
    mask = jnp.tri(LENGTH, PAST + LENGTH, PAST, dtype=bool)

    def call(x: Any, *past: Any) -> Any:
        present = []
        for index, layer in enumerate(layers):
            q, k, v = (
                p(x).reshape(x.shape[0], LENGTH, p.out_features // HEAD, HEAD) for p in layer
            )
            k = jnp.concatenate([past[2 * index], rotated(k, PAST)], 1)
            v = jnp.concatenate([past[2 * index + 1], v], 1)
            x = x + attend(rotated(q, PAST), k, v, mask).reshape(x.shape)
            present += [k, v]
        return x, *present

    return call, [(2, LENGTH, WIDTH), *[(2, PAST, 2, HEAD)] * 4]


def grouped_cache() -> Block:
    return grouped(
        lambda q, k, v, mask: jax.nn.dot_product_attention(q, k, v, mask=mask[None, None])
    )


def grouped_einsum() -> Block:
    def attend(q: Any, k: Any, v: Any, mask: Any) -> Any:
        q = q.reshape(*q.shape[:2], 2, HEADS // 2, HEAD)
        scores = jnp.tanh(jnp.einsum("btkgh,bskh->btkgs", q, k) / 8) * 2
        weights = jax.nn.softmax(jnp.where(mask[:, None, None], scores, -2.3819763e38))
        return jnp.einsum("btkgs,bskh->btkgh", weights, v)

    return grouped(attend)


def equinox_rotary() -> Block:
    keys = jax.random.split(jax.random.key(0))
    layers = [eqx.nn.MultiheadAttention(HEADS, WIDTH, key=key) for key in keys]
    rotate = eqx.nn.RotaryPositionalEmbedding(WIDTH)

    def call(x: Any) -> Any:
        for layer in layers:
            x = x + layer(rotate(x), rotate(x), x)
        return x

    return call, [(LENGTH, WIDTH)]


BLOCKS = {
    block.__name__: block
    for block in (flax_encoder, flax_causal, grouped_cache, grouped_einsum, equinox_rotary)
}


def make(name: str, path: Path) -> None:
    onnx.save(to_onnx(*BLOCKS[name.removesuffix(".jax")](), opset=21), path)
