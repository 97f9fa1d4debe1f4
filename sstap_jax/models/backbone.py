"""What training and decoding need of a network."""

import dataclasses
import functools
from typing import ClassVar, NamedTuple, cast

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from sstap_jax.chunks import map_windows


class Scores(NamedTuple):
    """A value for each boundary and map cell; see `sstap_jax.geometry` for the indices."""

    start: Float[Array, "*batch time"]
    end: Float[Array, "*batch time"]
    regression: Float[Array, "*batch durations time"]
    classification: Float[Array, "*batch durations time"]

    @classmethod
    def in_float32(cls, *outputs: Array) -> "Scores":
        return cls(*(output.astype(jnp.float32) for output in outputs))

    def probabilities(self) -> "Scores":
        """Of logits."""
        return Scores(*map(nn.sigmoid, self))


class Backbone(nn.Module):
    """A proposal network. Subclasses write `base` and `window`, each for one window.

    Attributes:
        max_duration: The longest proposal, in snippets.
        dtype: What the layers compute in. Parameters and logits are always float32.
    """

    input_layer: ClassVar[str]  # the one whose shape depends on the features' channels

    max_duration: int = 100
    dtype: str = dataclasses.field(default="float32", kw_only=True)

    def base(
        self, features: Float[Array, "time channels"], length: Int[Array, ""]
    ) -> Float[Array, "time width"]:
        """The features that all heads share, those of the pretext tasks included."""
        raise NotImplementedError

    def window(self, features: Float[Array, "time channels"], length: Int[Array, ""]) -> Scores:
        """Logits for a window whose first `length` snippets are real."""
        raise NotImplementedError

    @nn.nowrap
    def predict(
        self,
        params: PyTree,
        features: Float[Array, "batch time channels"],
        lengths: Int[Array, " batch"],
    ) -> Scores:
        """Probabilities for a batch."""
        return cast(Scores, self.apply({"params": params}, features, lengths)).probabilities()

    def __call__(
        self,
        features: Float[Array, "batch time channels"],
        lengths: Int[Array, " batch"] | None = None,
    ) -> Scores:
        """Logits for a batch. Those of padding and of invalid cells mean nothing."""
        if features.ndim != 3:
            raise ValueError(f"Expected (batch, time, channels), got the shape {features.shape}.")
        if lengths is None:
            lengths = jnp.full(len(features), features.shape[1])
        if self.is_initializing():
            self.window(features[0], lengths[0])
        module, variables = self.unbind()
        window = functools.partial(module.apply, variables, method="window")
        return map_windows(window, features, lengths)
