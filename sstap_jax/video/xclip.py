"""X-CLIP's video encoder (Ni et al. 2022, arXiv 2208.02816), as pure functions of its weights.

The weights are a tree with the names and layouts of transformers' `XCLIPModel`.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

Tokens = Float[Array, "*batch tokens width"]


class Sizes(NamedTuple):
    """What the weights' shapes do not tell."""

    heads: int
    integration_heads: int
    epsilon: float


def encode(
    params: PyTree, pixels: Float[Array, "frames side side 3"], sizes: Sizes
) -> Float[Array, " channels"]:
    """One snippet's features, from normalised pixels."""
    # Accelerators would lower the precision, and their features would not mix with a CPU's.
    with jax.default_matmul_precision("highest"):
        vision = params["vision_model"]
        tokens = _embed(vision["embeddings"], vision["pre_layernorm"], pixels, sizes)
        layers = _in_order(vision["encoder"]["layers"])
        # One layer is compiled for all. Of the last, only the class token is read.
        for layer in layers:
            kept = 1 if layer is layers[-1] else tokens.shape[1]
            tokens = _cross_frame_layer(layer, tokens, kept, sizes)
        return _integrate(params, tokens[:, 0], sizes)


@functools.partial(jax.jit, static_argnames="sizes")
def _embed(
    params: PyTree, norm: PyTree, pixels: Float[Array, "frames side side 3"], sizes: Sizes
) -> Tokens:
    kernel = params["patch_embedding"]["weight"]
    width, _, patch, _ = kernel.shape
    frames, across = len(pixels), pixels.shape[1] // patch
    patches = pixels.reshape(frames, across, patch, across, patch, 3).transpose(0, 1, 3, 5, 2, 4)
    tokens = _dense({"weight": kernel.reshape(width, -1)}, patches.reshape(frames, across**2, -1))
    first = jnp.broadcast_to(params["class_embedding"], (frames, 1, width))
    tokens = jnp.concatenate([first, tokens], axis=1) + params["position_embedding"]["weight"]
    return _normalise(norm, tokens, sizes)


@functools.partial(jax.jit, static_argnames=("kept", "sizes"))
def _cross_frame_layer(params: PyTree, tokens: Tokens, kept: int, sizes: Sizes) -> Tokens:
    """The frames exchange one message each, which their own tokens then attend to."""
    messages = _dense(params["message_fc"], tokens[:, 0])
    normalised = _normalise(params["message_ln"], messages, sizes)
    messages += _attend(params["message_attn"], normalised, normalised, sizes.heads)
    tokens = jnp.concatenate([tokens, messages[:, None]], axis=1)
    return _layer(params, tokens, kept, sizes.heads, sizes)


@functools.partial(jax.jit, static_argnames="sizes")
def _integrate(
    params: PyTree, class_tokens: Float[Array, "frames width"], sizes: Sizes
) -> Float[Array, " channels"]:
    pooled = _normalise(params["vision_model"]["post_layernorm"], class_tokens, sizes)
    frames = _dense(params["visual_projection"], pooled)
    tokens = frames + params["mit"]["position_embedding"][0]
    for layer in _in_order(params["mit"]["encoder"]["layers"]):
        tokens = _layer(layer, tokens, len(tokens), sizes.integration_heads, sizes)
    return (tokens + frames).mean(axis=0)


def _layer(params: PyTree, tokens: Tokens, kept: int, heads: int, sizes: Sizes) -> Tokens:
    """A transformer layer's output for the first `kept` tokens."""
    normalised = _normalise(params["layer_norm1"], tokens, sizes)
    attended = _attend(params["self_attn"], normalised[..., :kept, :], normalised, heads)
    tokens = tokens[..., :kept, :] + attended
    hidden = _dense(params["mlp"]["fc1"], _normalise(params["layer_norm2"], tokens, sizes))
    return tokens + _dense(params["mlp"]["fc2"], hidden * jax.nn.sigmoid(1.702 * hidden))


def _attend(params: PyTree, asking: Tokens, answering: Tokens, heads: int) -> Tokens:
    query, key, value = (
        _dense(params[f"{name}_proj"], tokens).reshape(*tokens.shape[:-1], heads, -1)
        for name, tokens in (("q", asking), ("k", answering), ("v", answering))
    )
    attended = jax.nn.dot_product_attention(query, key, value)
    return _dense(params["out_proj"], attended.reshape(asking.shape))


def _normalise(params: PyTree, tokens: Tokens, sizes: Sizes) -> Tokens:
    standard = jax.nn.standardize(tokens, epsilon=sizes.epsilon)
    return standard * params["weight"] + params["bias"]


def _dense(params: PyTree, tokens: Tokens) -> Tokens:
    rows = tokens.reshape(-1, tokens.shape[-1]) @ params["weight"].T + params.get("bias", 0)
    return rows.reshape(*tokens.shape[:-1], -1)


def _in_order(layers: dict[str, PyTree]) -> list[PyTree]:
    return [layers[str(index)] for index in range(len(layers))]
