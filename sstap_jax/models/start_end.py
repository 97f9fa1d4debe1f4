"""BMN as JJBOY's later code has it, so that weights trained with that code can be imported."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from sstap_jax.geometry import last_snippets
from sstap_jax.models.bmn import BMN
from sstap_jax.models.cells import Cells
from sstap_jax.models.map_head import MapHead
from sstap_jax.models.matching import Source, match
from sstap_jax.models.sampling import BoundaryMatching
from sstap_jax.models.temporal import zero_padding


class StartEndHead(MapHead):
    """Has its 3 x 3 layers over the whole square (end, start), where a cell has other neighbours.

    Each cell is sampled as if it were one snippet longer.
    """

    margin: ClassVar[int] = 2**16

    def __call__(
        self, sequences: Sequence[Float[Array, "time channels"]], length: Int[Array, ""]
    ) -> Float[Array, "2 durations time"]:
        time = len(sequences[0])
        ends = last_snippets(self.max_duration, time).clip(max=time - 1)
        return super().__call__(sequences, length)[:, np.arange(time), ends]

    @nn.nowrap
    def sample(
        self, sources: list[Source], length: Int[Array, ""], layer: Callable[[Array], Array]
    ) -> Cells:
        [source], time = sources, len(sources[0].features)
        longer = jnp.pad(zero_padding(source.features, length), ((0, 1), (0, 0)))
        values, places = match([source._replace(features=longer)], length + 1, time + 1, layer)
        assert places is not None
        ends, starts = np.indices((time, time))
        invalid = places[-1, -1]
        return Cells(values, jnp.where(ends >= starts, places[starts, ends - starts + 1], invalid))


class StartEndBMN(BMN):
    @nn.nowrap
    def build_map_head(self) -> nn.Module:
        samplers = (BoundaryMatching(self.bins),)
        return StartEndHead(samplers, self.max_duration, self.matching_width, self.map_width)
