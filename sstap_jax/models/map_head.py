"""From sequences to the two confidence maps, alike in BMN and G-TAD."""

from collections.abc import Sequence

import flax.linen as nn
from jaxtyping import Array, Float, Int

from sstap_jax.models.bands import MapConv, join, split_map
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

        reach = _HIDDEN_LAYERS * (self.kernel // 2)
        bands = match(sources, length, split_map(self.max_duration, len(sequences[0]), reach))
        narrow = Dense(self.width, name="narrow")
        bands = [nn.relu(narrow(nn.relu(band + bias))) for band in bands]
        for name in (f"hidden_{index}" for index in range(_HIDDEN_LAYERS)):
            if self.kernel == 1:
                bands = list(map(Dense(self.width, name=name), bands))
            else:
                bands = MapConv(self.width, name=name)(bands, length)
            bands = [nn.relu(band) for band in bands]
        return join(list(map(Dense(2, name="out"), bands)))
