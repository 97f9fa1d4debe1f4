"""G-TAD (Xu et al. 2020, arXiv 1911.11462)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from sstap_jax.models.backbone import Backbone, Scores
from sstap_jax.models.map_head import MapHead
from sstap_jax.models.sampling import SubgraphAlign
from sstap_jax.models.temporal import Dense, TemporalConv

_NEIGHBOURS = 3
_CHANNELS_A_PATH = 4  # 32 groups at the paper's width


def nearest_steps(
    features: Float[Array, "time width"], length: Int[Array, ""]
) -> Float[Array, "neighbours time time"]:
    """One-hot rows for each step's nearest real steps, itself first.

    A product with them gathers, and its gradient needs no scatter.
    """
    features = jax.lax.stop_gradient(features)
    steps = jnp.arange(len(features))
    products = jnp.matmul(
        features, features.T, precision="highest", preferred_element_type=jnp.float32
    )
    distances = jnp.where(steps < length, jnp.diagonal(products) - 2 * products, jnp.inf)
    chosen = [steps[:, None] == steps]
    for rank in range(1, _NEIGHBOURS):
        distances = jnp.where(chosen[-1], jnp.inf, distances)
        nearest = jnp.where(rank < length, distances.argmin(axis=1), steps)
        chosen.append(nearest[:, None] == steps)
    return jnp.stack(chosen).astype(features.dtype)


class GCNeXt(nn.Module):
    """A residual block with a path along time and one over each step's nearest in feature space."""

    width: int

    @nn.compact
    def __call__(
        self, features: Float[Array, "time channels"], length: Int[Array, ""]
    ) -> Float[Array, "time channels"]:
        time, channels = features.shape
        groups = max(self.width // _CHANNELS_A_PATH, 1)
        temporal = nn.relu(Dense(self.width, name="temporal_in")(features))
        temporal = nn.relu(TemporalConv(self.width, groups, name="temporal")(temporal, length))

        # A layer on [neighbour, centre] is the sum of one on each, which can precede the gather.
        neighbours = Dense(self.width, use_bias=False, name="neighbour_in")(features)
        centres = Dense(self.width, name="centre_in")(features)
        edges = nn.relu(nearest_steps(features, length) @ neighbours + centres)
        edges = edges.reshape(-1, self.width)
        edges = nn.relu(TemporalConv(self.width, groups, 1, name="semantic")(edges, len(edges)))
        semantic = Dense(channels, name="semantic_out")(edges).reshape(-1, time, channels)
        residual = Dense(channels, name="temporal_out")(temporal) + semantic.max(axis=0)
        return nn.relu(features + residual)


class GTAD(Backbone):
    """G-TAD for any window length and channel count. The default sizes are its THUMOS14 ones.

    Attributes:
        base_width: Channels of the trunk.
        proposal_width: Channels inside a GCNeXt block.
        matching_width: Channels that SGAlign gives each cell.
        map_width: Channels of the layers over the map.
        bins: Bins that a cell's own steps are sampled into.
        context_bins: Bins for the means of their nearest neighbours.
        groups: Groups of the first convolution.
        map_kernel: The size of the two hidden layers over the map, 3 or 1.
    """

    input_layer = "base_conv"

    max_duration: int = 64
    base_width: int = 256
    proposal_width: int = 128
    matching_width: int = 512
    map_width: int = 128
    bins: int = 16
    context_bins: int = 16
    groups: int = 4
    map_kernel: int = 3

    def setup(self) -> None:
        self.base_conv = TemporalConv(self.base_width, self.groups)
        self.base_block = GCNeXt(self.proposal_width)
        self.start_block = GCNeXt(self.proposal_width)
        self.start_out = Dense(1)
        self.end_block = GCNeXt(self.proposal_width)
        self.end_out = Dense(1)
        self.proposal_block = GCNeXt(self.proposal_width)
        samplers = SubgraphAlign(self.bins), SubgraphAlign(self.context_bins)
        self.map_head = MapHead(
            samplers, self.max_duration, self.matching_width, self.map_width, self.map_kernel
        )

    def base(
        self, features: Float[Array, "time channels"], length: Int[Array, ""]
    ) -> Float[Array, "time width"]:
        hidden = self.base_conv(features.astype(self.dtype), length)
        return self.base_block(nn.relu(hidden), length)

    def window(self, features: Float[Array, "time channels"], length: Int[Array, ""]) -> Scores:
        base = self.base(features, length)
        start = self.start_out(self.start_block(base, length))[:, 0]
        end = self.end_out(self.end_block(base, length))[:, 0]
        own = self.proposal_block(base, length)
        context = nearest_steps(own, length).mean(axis=0) @ own
        return Scores.in_float32(start, end, *self.map_head([own, context], length))
