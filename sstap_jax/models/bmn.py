"""The Boundary-Matching Network (Lin et al. 2019, arXiv 1907.09702)."""

import flax.linen as nn
from jaxtyping import Array, Float, Int

from sstap_jax.models.backbone import Backbone, Scores
from sstap_jax.models.map_head import MapHead
from sstap_jax.models.sampling import BoundaryMatching
from sstap_jax.models.temporal import Dense, TemporalConv


class BMN(Backbone):
    """BMN for any window length and channel count. The default sizes are the paper's.

    Attributes:
        base_width: Channels of the base and of the boundary heads.
        proposal_width: Channels that the boundary-matching layer samples.
        matching_width: Channels that it gives each cell.
        map_width: Channels of the convolutions over the map.
        bins: Bins that a cell is sampled into.
        groups: Groups of the convolutions in the base and the boundary heads.
    """

    input_layer = "base_convs_0"

    base_width: int = 256
    proposal_width: int = 256
    matching_width: int = 512
    map_width: int = 128
    bins: int = 32
    groups: int = 4

    def setup(self) -> None:
        self.base_convs = [TemporalConv(self.base_width, self.groups) for _ in range(2)]
        self.start_conv = TemporalConv(self.base_width, self.groups)
        self.start_out = Dense(1)
        self.end_conv = TemporalConv(self.base_width, self.groups)
        self.end_out = Dense(1)
        self.proposal_conv = TemporalConv(self.proposal_width)
        self.map_head = self.build_map_head()

    @nn.nowrap
    def build_map_head(self) -> nn.Module:
        return MapHead(
            (BoundaryMatching(self.bins),), self.max_duration, self.matching_width, self.map_width
        )

    def base(
        self, features: Float[Array, "time channels"], length: Int[Array, ""]
    ) -> Float[Array, "time width"]:
        features = features.astype(self.dtype)
        for conv in self.base_convs:
            features = nn.relu(conv(features, length))
        return features

    def window(self, features: Float[Array, "time channels"], length: Int[Array, ""]) -> Scores:
        base = self.base(features, length)
        start = self.start_out(nn.relu(self.start_conv(base, length)))[:, 0]
        end = self.end_out(nn.relu(self.end_conv(base, length)))[:, 0]
        sampled = nn.relu(self.proposal_conv(base, length))
        return Scores.in_float32(start, end, *self.map_head([sampled], length))
