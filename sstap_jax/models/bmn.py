"""The Boundary-Matching Network (Lin et al. 2019, arXiv 1907.09702)."""

import functools

import flax.linen as nn
from jaxtyping import Array, Float, Int

from sstap_jax.models.backbone import Backbone, Scores
from sstap_jax.models.bands import MapConv, join, split_map
from sstap_jax.models.matching import boundary_matching
from sstap_jax.models.temporal import TemporalConv

_Dense = functools.partial(nn.Dense, kernel_init=nn.initializers.xavier_uniform())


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

    base_width: int = 256
    proposal_width: int = 256
    matching_width: int = 512
    map_width: int = 128
    bins: int = 32
    groups: int = 4

    def setup(self) -> None:
        self.base_convs = [TemporalConv(self.base_width, self.groups) for _ in range(2)]
        self.start_conv = TemporalConv(self.base_width, self.groups)
        self.start_out = _Dense(1)
        self.end_conv = TemporalConv(self.base_width, self.groups)
        self.end_out = _Dense(1)
        self.proposal_conv = TemporalConv(self.proposal_width)
        self.matching_kernel = self.param(
            "matching_kernel",
            nn.initializers.xavier_uniform(),
            (self.proposal_width, self.bins, self.matching_width),
        )
        self.matching_bias = self.param(
            "matching_bias", nn.initializers.zeros, (self.matching_width,)
        )
        self.map_in = _Dense(self.map_width)
        self.map_convs = [MapConv(self.map_width) for _ in range(2)]
        self.map_out = _Dense(2)

    def base(
        self, features: Float[Array, "time channels"], length: Int[Array, ""]
    ) -> Float[Array, "time width"]:
        for conv in self.base_convs:
            features = nn.relu(conv(features, length))
        return features

    def window(self, features: Float[Array, "time channels"], length: Int[Array, ""]) -> Scores:
        base = self.base(features, length)
        start = self.start_out(nn.relu(self.start_conv(base, length)))[:, 0]
        end = self.end_out(nn.relu(self.end_conv(base, length)))[:, 0]

        layout = split_map(self.max_duration, len(features), len(self.map_convs))
        sampled = nn.relu(self.proposal_conv(base, length))
        bands = boundary_matching(sampled, self.matching_kernel, length, layout)
        bands = [nn.relu(self.map_in(nn.relu(band + self.matching_bias))) for band in bands]
        for conv in self.map_convs:
            bands = [nn.relu(band) for band in conv(bands, length)]
        regression, classification = join([self.map_out(band) for band in bands])
        return Scores(start, end, regression, classification)
