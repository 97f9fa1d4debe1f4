"""BMN as JJBOY's later code has it, so that weights trained with that code can be imported."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from sstap_jax.geometry import last_snippets
from sstap_jax.models.bands import Band, MapConv
from sstap_jax.models.bmn import BMN
from sstap_jax.models.matching import Source, match
from sstap_jax.models.sampling import BoundaryMatching, Positions, Weights
from sstap_jax.models.temporal import Dense


class LongerMatching(BoundaryMatching):
    """Samples each cell as if it were one snippet longer."""

    def samples(self, starts: np.ndarray, durations: np.ndarray) -> tuple[Positions, Weights]:
        return super().samples(starts, durations + 1)


class StartEndHead(nn.Module):
    """`MapHead` with its 3 x 3 layers over (end, start), where a cell has other neighbours."""

    bins: int
    max_duration: int
    matching_width: int
    width: int

    @nn.compact
    def __call__(
        self, sequences: list[Float[Array, "time channels"]], length: Int[Array, ""]
    ) -> Float[Array, "2 durations time"]:
        [features] = sequences
        time, channels = features.shape
        initialise = nn.initializers.xavier_uniform(in_axis=(0, 1))
        shape = (channels, self.bins, self.matching_width)
        kernel = self.param("matching_kernel_0", initialise, shape)
        bias = self.param("matching_bias", nn.initializers.zeros, (self.matching_width,))

        # The spare durations make room for the wider samples. They are invalid, and so zero.
        source = Source(features, LongerMatching(self.bins), kernel)
        [cells] = match([source], length, (Band(0, time + 3, time),))
        ends, starts = np.indices((time, time))
        square = cells[starts, np.where(ends >= starts, ends - starts, time)]
        square = nn.relu(Dense(self.width, name="narrow")(nn.relu(square + bias)))
        for name in ("hidden_0", "hidden_1"):
            square = nn.relu(MapConv(self.width, name=name)([square], length)[0])
        last = last_snippets(self.max_duration, time).clip(max=time - 1)
        return jnp.moveaxis(Dense(2, name="out")(square)[last, np.arange(time)], -1, 0)


class StartEndBMN(BMN):
    @nn.nowrap
    def build_map_head(self) -> nn.Module:
        return StartEndHead(self.bins, self.max_duration, self.matching_width, self.map_width)
