"""The float type, the matmul precision and the padded sizes that the whole library shares."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

# Accelerators default to about three digits, too few for K'K and for the stopping test.
matmul = functools.partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def float_dtype() -> np.dtype:
    """float64 if JAX has it enabled, else float32."""
    return np.dtype(jnp.result_type(float))


def padded_size(size: int) -> int:
    """`size` rounded up, by 64 or an eighth at most, so that nearby sizes share compiled code."""
    step = max(64, 1 << max(size.bit_length() - 4, 0))
    return -(-size // step) * step


def pad_rows(array: np.ndarray, rows: int) -> np.ndarray:
    """`array` followed by zeros, `rows` long in all."""
    if len(array) == rows:
        return array
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]), array.dtype)])
