import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks import plain
from sstap_jax import BMN, GTAD
from sstap_jax.geometry import last_snippets
from sstap_jax.models.cells import Cells, MapConv
from sstap_jax.models.gtad import GCNeXt
from sstap_jax.models.matching import Source, match
from sstap_jax.models.sampling import BoundaryMatching, SubgraphAlign
from sstap_jax.models.temporal import TemporalConv

TINY = {"base_width": 8, "proposal_width": 8, "matching_width": 8, "map_width": 4, "bins": 4}
PLAIN = {
    BoundaryMatching: plain.boundary_matching_weights,
    SubgraphAlign: plain.subgraph_align_weights,
}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def random_variables(module, *inputs):
    """With biases that are not zero, which would hide what leaks in from invalid cells."""
    shapes = jax.eval_shape(module.init, jax.random.key(0), *inputs)
    random = np.random.default_rng(1)
    return jax.tree.map(lambda x: 0.3 * random.normal(size=x.shape).astype(np.float32), shapes)


@pytest.mark.parametrize(
    ("samplers", "time", "durations"),
    [
        ((BoundaryMatching(32),), 36, 36),
        ((BoundaryMatching(3),), 21, 8),
        ((SubgraphAlign(16), SubgraphAlign(4)), 36, 36),
        ((SubgraphAlign(1), SubgraphAlign(3)), 21, 8),
        ((BoundaryMatching(2),), 6, 9),
    ],
)
def test_layer_matches_the_plain_one_in_value_and_gradient(samplers, time, durations):
    inputs = [
        (normal(time, 3, seed=index), normal(3, sampler.bins, 5, seed=index + 5) / sampler.bins)
        for index, sampler in enumerate(samplers)
    ]
    cotangent = normal(5, durations, time)

    @jax.jit
    def fast(inputs, length):
        def layer(inputs):
            sources = [Source(x, s, k) for (x, k), s in zip(inputs, samplers, strict=True)]
            return match(sources, length, durations).dense().T

        value, pullback = jax.vjp(layer, inputs)
        return value, pullback(cotangent)[0]

    for length in (time, time - 5, 1):
        value, gradients = fast(inputs, length)
        expected = 0
        for (x, kernel), sampler, (for_x, for_kernel) in zip(
            inputs, samplers, gradients, strict=True
        ):
            weights = np.zeros((time, sampler.bins, durations, time))
            weights[:length, :, :, :length] = PLAIN[type(sampler)](length, durations, sampler.bins)
            sampled = np.einsum("kc,kndt->cndt", x, weights)
            expected = expected + np.einsum("cndt,cnh->hdt", sampled, kernel)
            back = np.einsum("hdt,cnh->cndt", cotangent, kernel)
            np.testing.assert_allclose(for_x, np.einsum("cndt,kndt->kc", back, weights), atol=1e-4)
            np.testing.assert_allclose(
                for_kernel, np.einsum("cndt,hdt->cnh", sampled, cotangent), atol=1e-4
            )
        np.testing.assert_allclose(value, expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_full_size_bmn_matches_mmaction2():
    torch = pytest.importorskip("torch", reason="needs the peers extra")
    pytest.importorskip("mmengine", reason="needs the peers extra")
    from benchmarks.peer import peer_bmn, peer_variables

    torch.manual_seed(0)
    peer, features = peer_bmn(100, 400), 3 * normal(1, 100, 400)
    with torch.no_grad():
        for weights in peer.parameters():
            weights *= 1 + weights.requires_grad  # as initialised, all outputs are near a half
        maps, start, end = peer._forward(torch.from_numpy(features).transpose(1, 2))
    ours = jax.jit(BMN().apply)(peer_variables(peer), features).probabilities()

    valid = last_snippets(100, 100) < 100
    assert maps[0, 0].numpy()[valid].std() > 0.005
    np.testing.assert_allclose(ours.start, start, atol=1e-5)
    np.testing.assert_allclose(ours.end, end, atol=1e-5)
    for index, confidence in enumerate((ours.regression, ours.classification)):
        np.testing.assert_allclose(confidence[0][valid], maps[0, index].numpy()[valid], atol=1e-5)


def test_map_convolution_matches_xla_in_value_and_gradient():
    image, places = normal(9, 6, 3), np.arange(54).reshape(9, 6)

    def tiled(variables, image):
        return MapConv(4, margin=6).apply(variables, Cells(image.reshape(-1, 3), places), 9).dense()

    def whole(variables, image):
        kernel, bias = variables["params"]["kernel"], variables["params"]["bias"]
        layouts = ("NHWC", "HWIO", "NHWC")
        sums = jax.lax.conv_general_dilated(
            image[None], kernel, (1, 1), "SAME", None, None, layouts
        )
        return jax.nn.relu(sums + bias)

    variables = random_variables(MapConv(4), Cells(image.reshape(-1, 3), places), 9)
    ours, expected = (
        jax.jit(jax.value_and_grad(lambda *x, f=f: jnp.sin(f(*x)).sum(), (0, 1)))(variables, image)
        for f in (tiled, whole)
    )
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-4), ours, expected)


@pytest.mark.parametrize(("channels", "groups"), [(64, 4), (8, 4), (6, 2), (7, 1)])
def test_temporal_convolution_matches_xla(channels, groups):
    conv, features = TemporalConv(12, 4), normal(10, channels)
    variables = random_variables(conv, features, 10)
    expected = variables["params"]["bias"] + jax.lax.conv_general_dilated(
        features[None],
        variables["params"]["kernel"],
        (1,),
        "SAME",
        dimension_numbers=("NWC", "WIO", "NWC"),
        feature_group_count=groups,
    )
    np.testing.assert_allclose(jax.jit(conv.apply)(variables, features, 10), expected[0], atol=1e-5)


def test_gcnext_matches_a_loop_over_edges():
    x, block = normal(9, 6), GCNeXt(4)
    variables = random_variables(block, x, 9)
    layers = variables["params"]

    def dense(name, values):
        return values @ layers[name]["kernel"].squeeze() + layers[name]["bias"]

    hidden = np.pad(dense("temporal_in", x).clip(0), ((1, 1), (0, 0)))
    both = np.concatenate([layers["neighbour_in"]["kernel"], layers["centre_in"]["kernel"]])
    expected = []
    for step, centre in enumerate(x):
        along = np.einsum("kc,kcw->w", hidden[step : step + 3], layers["temporal"]["kernel"])
        temporal = dense("temporal_out", (along + layers["temporal"]["bias"]).clip(0))
        edges = [np.r_[x[j], centre] for j in np.argsort(((x - centre) ** 2).sum(axis=1))[:3]]
        edges = (edges @ both + layers["centre_in"]["bias"]).clip(0)
        semantic = dense("semantic_out", dense("semantic", edges).clip(0)).max(axis=0)
        expected.append((centre + temporal + semantic).clip(0))
    np.testing.assert_allclose(jax.jit(block.apply)(variables, x, 9), expected, atol=1e-5)


@pytest.mark.parametrize(("backbone", "length"), [(BMN, 11), (GTAD, 11), (GTAD, 2)])
def test_padding_changes_no_real_output(backbone, length):
    model, features = backbone(6, **TINY), normal(1, 16, 7)
    variables = random_variables(model, features)
    padded = jax.jit(model.apply)(variables, features, np.array([length]))
    exact = jax.jit(model.apply)(variables, features[:, :length])
    valid = last_snippets(6, length) < length
    for ours, expected in zip(padded, exact, strict=True):
        where = valid if ours.ndim == 3 else valid[0]
        np.testing.assert_allclose(ours[0, ..., :length][where], expected[0][where], atol=1e-4)


@pytest.mark.parametrize(
    ("model", "shape", "count"),
    [
        (GTAD(), (1, 256, 2048), 5_617_540),
        (GTAD(100, bins=32, context_bins=4, map_kernel=1), (1, 100, 400), 5_563_268),
    ],
)
def test_gtad_has_the_published_number_of_parameters(model, shape, count):
    shapes = jax.eval_shape(model.init, jax.random.key(0), np.zeros(shape, np.float32))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == count
