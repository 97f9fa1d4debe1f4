"""The full-size networks beside mmaction2's BMN and a plain G-TAD, on the same device.

python -m benchmarks.networks [bmn] [memory] [gtad]
"""

import sys
from collections.abc import Callable
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import plain
from benchmarks.measure import fastest, whole_process
from sstap_jax import BMN, GTAD, Scores
from sstap_jax.chunks import value_and_grad_of_sum
from sstap_jax.models.backbone import Backbone

Pass = Callable[[], object]


def features_of(batch: int, time: int, channels: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((batch, time, channels), np.float32)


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
    inputs = (
        random_variables(model, features),
        *jax.device_put((features, np.full(len(features), features.shape[1]))),
    )

    def loss(variables: dict, *window: jax.Array) -> tuple[jax.Array, None]:
        return mean_square(model.apply(variables, *window, method="window")), None

    forward = jax.jit(lambda *inputs: model.apply(*inputs).probabilities())
    gradient = jax.jit(lambda *inputs: value_and_grad_of_sum(loss, *inputs))
    return lambda: forward(*inputs), lambda: gradient(*inputs)


def peer_passes(features: np.ndarray) -> tuple[Pass, Pass]:
    import torch

    from benchmarks.peer import peer_bmn

    device = "cuda" if jax.default_backend() == "gpu" else "cpu"
    peer = peer_bmn(*features.shape[1:]).to(device)
    inputs = torch.from_numpy(features).transpose(1, 2).contiguous().to(device)

    def forward() -> float:
        with torch.inference_mode():
            return peer._forward(inputs)[0].sum().item()

    def gradient() -> float:
        peer.zero_grad()
        sum((output**2).mean() for output in peer._forward(inputs)).backward()
        return peer.x_1d_b[0].weight.grad.sum().item()  # reading it waits for a GPU

    return forward, gradient


def bmn(batch: int = 4) -> None:
    for time, channels in ((100, 400), (72, 1024)):
        features = features_of(batch, time, channels)
        passes = zip(our_passes(BMN(time), features), peer_passes(features), strict=True)
        for name, pair in zip(("forward", "gradient"), passes, strict=True):
            ours, theirs = (1000 * seconds / batch for seconds in fastest(pair))
            print(
                f"BMN T = D = {time}, {channels} channels, batch {batch}, {name}: "
                f"{ours:.1f} ms a video, mmaction2 {theirs:.0f} ms, {theirs / ours:.1f}x"
            )


def memory() -> None:
    ours, theirs = (
        whole_process(
            "-c", f"from benchmarks.networks import *; jax.block_until_ready({call}[1]())"
        )[1]
        for call in (
            "our_passes(BMN(), features_of(8, 100, 400))",
            "peer_passes(features_of(8, 100, 400))",
        )
    )
    print(
        f"BMN gradient, batch 8, peak: {ours:.2f} GB, mmaction2 {theirs:.2f} GB, {theirs / ours:.1f}x"
    )


def gtad(batch: int = 2) -> None:
    model, features = GTAD(), features_of(batch, 256, 2048)
    weights = jnp.asarray(plain.subgraph_align_weights(256, model.max_duration, model.bins))
    variables = random_variables(model, features)

    def plain_loss(variables: dict, weights: jax.Array, window: jax.Array) -> jax.Array:
        def materialised(sources: list, _: object, __: object) -> list[jax.Array]:
            total = 0
            for source in sources:
                aligned = source.features.T @ weights.reshape(256, -1)
                kernel = source.kernel.reshape(-1, model.matching_width)
                total += kernel.T @ aligned.reshape(len(kernel), -1)
            return [total.reshape(-1, model.max_duration, 256).T]

        with mock.patch("sstap_jax.models.map_head.match", materialised):
            return mean_square(model.apply(variables, window, 256, method="window"))

    plain_gradient = jax.jit(jax.grad(plain_loss))
    ours, theirs = fastest(
        [
            our_passes(model, features)[1],
            lambda: [plain_gradient(variables, weights, window) for window in features],
        ],
        rounds=2,
    )
    print(
        f"G-TAD T = 256, D = 64, 2048 channels, gradient: {1000 * ours / batch:.0f} ms a window, "
        f"with the aligned tensor {1000 * theirs / batch:.0f} ms, {theirs / ours:.1f}x"
    )


if __name__ == "__main__":
    print(f"On {jax.devices()[0].device_kind}, float32")
    for part in (memory, bmn, gtad):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
