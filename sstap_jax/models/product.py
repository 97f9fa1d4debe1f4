"""Matrix products in the forms that XLA runs fastest on a CPU, gradients included.

It has one kernel for plain products, and another for those whose left factor is transposed. The
second is the slower on one large product, but the only one that shares a batch among threads.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(
    left: Float[Array, "rows inner"],
    right: Float[Array, "inner columns"],
    precision: str | None = None,
) -> Float[Array, "rows columns"]:
    return jnp.matmul(left, right, precision=precision)


def _forward(left: Array, right: Array, precision: str | None) -> tuple[Array, tuple[Array, Array]]:
    return product(left, right, precision), (left, right)


def _backward(
    precision: str | None, factors: tuple[Array, Array], cotangent: Array
) -> tuple[Array, Array]:
    left, right = factors
    # The smaller factor is transposed. The barriers keep XLA from folding that into the product.
    hold = jax.lax.optimization_barrier
    if left.size <= cotangent.size:
        of_right = product(hold(left.T), cotangent, precision)
    else:
        of_right = hold(product(hold(cotangent.T), left, precision)).T
    return product(cotangent, right.T, precision), of_right


product.defvjp(_forward, _backward)


@jax.custom_vjp
def products(
    constants: list[Float[Array, "batch inner _rows"]], right: Float[Array, "batch inner columns"]
) -> list[Float[Array, "batch _rows columns"]]:
    """Each constant, transposed, times `right`. The gradient is one product, not a sum of many."""
    return [_transposed_product(constant, right) for constant in constants]


def _transposed_product(left: Array, right: Array) -> Array:
    held = jax.lax.optimization_barrier(left)
    return jnp.einsum("bir,bic->brc", held, right, precision="highest")


def _products_backward(constants: list[Array], cotangents: list[Array]) -> tuple[None, Array]:
    joined = jnp.concatenate(constants, axis=2).mT, jnp.concatenate(cotangents, axis=1)
    return None, _transposed_product(*joined)


products.defvjp(
    lambda constants, right: (products(constants, right), constants), _products_backward
)
