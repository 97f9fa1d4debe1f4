"""A matrix product whose gradient a CPU runs as fast as the product itself."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(
    left: Float[Array, "*batch rows inner"],
    right: Float[Array, "*batch inner columns"],
    precision: str | None = None,
) -> Float[Array, "*batch rows columns"]:
    """`left @ right`, for a `left` that is cheap to transpose."""
    return jnp.matmul(left, right, precision=precision)


def _forward(left: Array, right: Array, precision: str | None) -> tuple[Array, tuple[Array, Array]]:
    return product(left, right, precision), (left, right)


def _backward(
    precision: str | None, factors: tuple[Array, Array], cotangent: Array
) -> tuple[Array, Array]:
    left, right = factors
    # XLA would fold the transpose into the product, and then choose a kernel half as fast.
    transposed = jax.lax.optimization_barrier(left.mT)
    return product(cotangent, right.mT, precision), product(transposed, cotangent, precision)


product.defvjp(_forward, _backward)
