"""The full-size networks beside mmaction2's BMN on the same device, a GPU if JAX has one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import plain
from benchmarks.measure import Row, fastest, whole_process
from sstap_jax import BMN, GTAD, Scores
from sstap_jax.chunks import value_and_grad_of_sum
from sstap_jax.models.backbone import Backbone
from sstap_jax.models.cells import Cells

Pass = Callable[[], object]


class Shape(NamedTuple):
    time: int
    durations: int
    channels: int

    def __str__(self) -> str:
        return f"T {self.time}, D {self.durations}, C {self.channels}"

    def features(self, batch: int) -> np.ndarray:
        shape = batch, self.time, self.channels
        return np.random.default_rng(0).standard_normal(shape, np.float32)


ACTIVITYNET, THUMOS = Shape(100, 100, 400), Shape(128, 64, 2048)
UNTUNED = Shape(90, 90, 1024), Shape(122, 122, 512)


def mean_square(logits: Scores) -> jax.Array:
    return sum(jnp.mean(output**2) for output in logits.probabilities())


def random_variables(model: Backbone, features: np.ndarray) -> dict:
    shapes = jax.eval_shape(model.init, jax.random.key(0), features[:1])
    random = np.random.default_rng(0)
    return jax.tree.map(
        lambda x: jnp.asarray(0.02 * random.standard_normal(x.shape, np.float32)), shapes
    )


def our_passes(model: Backbone, features: np.ndarray) -> tuple[Pass, Pass]:
    """Forward as in prediction, and the gradient as in the train step."""
    lengths = np.full(len(features), features.shape[1])
    inputs = random_variables(model, features), *jax.device_put((features, lengths))

    def loss(variables: dict, *window: jax.Array) -> tuple[jax.Array, None]:
        return mean_square(model.apply(variables, *window, method="window")), None

    forward = jax.jit(lambda *inputs: model.apply(*inputs).probabilities())
    gradient = jax.jit(lambda *inputs: value_and_grad_of_sum(loss, *inputs))
    return lambda: forward(*inputs), lambda: gradient(*inputs)


def peer_passes(shape: Shape, batch: int) -> tuple[Pass, Pass]:
    import torch

    from benchmarks.peer import on_device, peer_bmn

    peer = on_device(peer_bmn(shape.time, shape.channels, durations=shape.durations))
    inputs = on_device(torch.from_numpy(shape.features(batch)).transpose(1, 2).contiguous())

    def forward() -> float:
        with torch.inference_mode():
            return peer._forward(inputs)[0].sum().item()

    def gradient() -> float:
        peer.zero_grad()
        sum((output**2).mean() for output in peer._forward(inputs)).backward()
        return peer.x_1d_b[0].weight.grad.sum().item()  # reading it waits for a GPU

    return forward, gradient


def _rows(
    model: Backbone, shape: Shape, batch: int, beside_peer: bool, note: str = ""
) -> Iterator[Row]:
    ours = our_passes(model, shape.features(batch))
    theirs = peer_passes(shape, batch) if beside_peer else (None, None)
    for name, our_pass, peer_pass in zip(("forward", "gradient"), ours, theirs, strict=True):
        title = f"{type(model).__name__} {name}{note}, {shape}, batch {batch}"
        yield Row(title, fastest(our_pass), peer_pass and fastest(peer_pass))


def bmn() -> Iterator[Row]:
    """The headline: batch 4."""
    for shape in (ACTIVITYNET, *UNTUNED, THUMOS):
        yield from _rows(BMN(shape.durations), shape, 4, beside_peer=True)


def batches() -> Iterator[Row]:
    for shape in (ACTIVITYNET, THUMOS):
        yield from _rows(BMN(shape.durations), shape, 1, beside_peer=True)
        yield from _rows(BMN(shape.durations), shape, 16, beside_peer=False)
    yield from _rows(BMN(dtype="bfloat16"), ACTIVITYNET, 4, False, " in bfloat16")


def peak() -> Iterator[Row]:
    """A matrix product of as many operations as BMN's forward pass, at this device's best rate."""
    model, features, size = BMN(), ACTIVITYNET.features(4), 2048
    window = jax.jit(lambda *x: model.apply(*x, 100, method="window"))
    lowered = window.lower(random_variables(model, features), features[0])
    operations = 4 * lowered.compile().cost_analysis()["flops"]
    square, product = jnp.ones((size, size)), jax.jit(jnp.matmul)
    rate = 2 * size**3 / fastest(lambda: product(square, square))
    seconds = fastest(our_passes(model, features)[0])
    share = f"{operations / seconds / rate:.0%} of a matmul's {rate / 1e9:.0f} GFLOP/s"
    yield Row(f"BMN forward, batch 4: {operations / 1e9:.1f} GFLOP at {share}", seconds)


def memory() -> Iterator[Row]:
    ours, theirs = (
        whole_process("-c", f"from benchmarks.networks import *; jax.block_until_ready({x}[1]())")
        for x in ("our_passes(BMN(), ACTIVITYNET.features(16))", "peer_passes(ACTIVITYNET, 16)")
    )
    title = f"BMN gradient, {ACTIVITYNET}, batch 16, as a new process"
    yield Row(title, ours.seconds, theirs.seconds, ours.gigabytes, theirs.gigabytes)


def gtad() -> Iterator[Row]:
    """No G-TAD runs on a CPU, so the peer is ours with the aligned tensor materialised."""
    for_activitynet = GTAD(100, bins=32, context_bins=4, map_kernel=1)
    model, shape = GTAD(), Shape(256, 64, 2048)
    for batch in (1, 4, 16):
        yield from _rows(for_activitynet, ACTIVITYNET, batch, beside_peer=False)
        yield from _rows(model, shape, batch, beside_peer=False)

    features = shape.features(2)
    weights = jnp.asarray(plain.subgraph_align_weights(shape.time, shape.durations, model.bins))
    variables = random_variables(model, features)

    def plain_loss(variables: dict, weights: jax.Array, window: jax.Array) -> jax.Array:
        def materialised(sources: list, _: object, durations: int, layer: Callable) -> Cells:
            total = 0
            for source in sources:
                aligned = source.features.T @ weights.reshape(shape.time, -1)
                kernel = source.kernel.reshape(-1, model.matching_width)
                total += kernel.T @ aligned.reshape(len(kernel), -1)
            return Cells(layer(total.T), np.arange(total.shape[1]).reshape(durations, -1).T)

        with mock.patch("sstap_jax.models.map_head.match", materialised):
            return mean_square(model.apply(variables, window, shape.time, method="window"))

    plain_gradient = jax.jit(jax.grad(plain_loss)).lower(variables, weights, features[0]).compile()
    yield Row(
        f"GTAD gradient, {shape}, batch 2, beside the aligned tensor",
        fastest(our_passes(model, features)[1]),
        fastest(lambda: [plain_gradient(variables, weights, window) for window in features]),
    )
