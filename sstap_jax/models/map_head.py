"""From sequences to the two confidence maps, alike in BMN and G-TAD."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import flax.linen as nn
from jaxtyping import Array, Float, Int

from sstap_jax.models.cells import Cells, MapConv
from sstap_jax.models.matching import Source, match
from sstap_jax.models.sampling import Sampler
from sstap_jax.models.temporal import Dense

_HIDDEN_LAYERS = 2


class MapHead(nn.Module):
    """Samples each sequence with its sampler, then runs 1 x 1 and `kernel` x `kernel` layers."""

    samplers: tuple[Sampler, ...]
    max_duration: int
    matching_width: int
    width: int
    kernel: int = 3
    margin: ClassVar[int] = 0

    @nn.compact
    def __call__(
        self, sequences: Sequence[Float[Array, "time channels"]], length: Int[Array, ""]
    ) -> Float[Array, "2 durations time"]:
        sources = []
        for index, (features, sampler) in enumerate(zip(sequences, self.samplers, strict=True)):
            shape = (features.shape[1], sampler.bins, self.matching_width)
            initialise = nn.initializers.xavier_uniform(in_axis=(0, 1))
            kernel = self.param(f"matching_kernel_{index}", initialise, shape)
            sources.append(Source(features, sampler, kernel))
        bias = self.param("matching_bias", nn.initializers.zeros, (self.matching_width,))

        narrow = Dense(self.width, name="narrow")

        def narrowed(cells: Float[Array, "cells matching"]) -> Float[Array, "cells width"]:
            return nn.relu(narrow(nn.relu(cells + bias.astype(cells.dtype))))

        cells = self.sample(sources, length, narrowed)
        for index in range(_HIDDEN_LAYERS):
            name, later = f"hidden_{index}", _HIDDEN_LAYERS - 1 - index
            if self.kernel == 1:
                cells = cells.apply(Dense(self.width, name=name)).apply(nn.relu)
            else:
                cells = MapConv(self.width, self.margin + 2 * later, name=name)(cells, length)
        return cells.apply(Dense(2, name="out")).dense().T

    @nn.nowrap
    def sample(
        self, sources: list[Source], length: Int[Array, ""], layer: Callable[[Array], Array]
    ) -> Cells:
        return match(sources, length, self.max_duration, layer)
