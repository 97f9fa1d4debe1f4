"""The whole SSTAP step, and features to proposals, through Python."""

import copy
import time
import types
from collections.abc import Callable, Iterator

import jax
import numpy as np

import sstap_jax
from benchmarks.measure import Row, fastest, whole_process
from benchmarks.networks import ACTIVITYNET, Shape
from sstap_jax.data.batches import NO_SEGMENT, Window
from sstap_jax.data.videos import Framing
from sstap_jax.detection.decode import Scoring
from sstap_jax.training.recipes import build_recipe

_PEER_VIDEOS = 8  # it takes them one at a time, so its time for more follows from these


def our_step(shape: Shape, batch: int) -> Callable[[], object]:
    recipe = build_recipe(sstap_jax.load_config("activitynet"), shape.durations)
    segments = np.full((batch, 16, 2), NO_SEGMENT, np.float32)
    segments[:, 0] = 10, 60
    steps = np.full(batch, shape.time), segments, np.ones((batch, shape.time), bool)
    windows = jax.device_put(Window(shape.features(batch), *steps))
    state = sstap_jax.init_state(recipe, jax.random.PRNGKey(0), shape.time, shape.channels)

    def step() -> object:
        nonlocal state
        state, losses = sstap_jax.train_step(recipe, state, windows)
        return state, losses

    return step


def peer_step(shape: Shape, batch: int) -> Callable[[], object]:
    """The same passes: the teacher, two views, the base twice, Adam and the moving average."""
    import torch

    from benchmarks.peer import on_device, peer_bmn

    student = on_device(peer_bmn(shape.time, shape.channels))
    teacher, adam = copy.deepcopy(student), torch.optim.Adam(student.parameters())
    inputs = on_device(torch.from_numpy(shape.features(batch)).transpose(1, 2).contiguous())

    def step() -> float:
        with torch.no_grad():
            targets = teacher._forward(inputs)
        adam.zero_grad()
        for view in (inputs, inputs.flip(2)):
            outputs = student._forward(view)
            loss = sum(map(torch.nn.functional.mse_loss, outputs, targets))
            (loss + student.x_1d_b(view).square().mean()).backward()
        adam.step()
        with torch.no_grad():
            for average, weights in zip(teacher.parameters(), student.parameters(), strict=True):
                average.lerp_(weights, 1e-3)
        return average.sum().item()

    return step


def step() -> Iterator[Row]:
    ours, theirs = (fastest(build(ACTIVITYNET, 4)) for build in (our_step, peer_step))
    yield Row(f"SSTAP step, {ACTIVITYNET}, batch 4", ours, theirs)
    program = "from benchmarks.pipeline import *; jax.block_until_ready(our_step({!r}, 2)())"
    large = Shape(400, 400, 400)
    usage = whole_process("-c", program.format(large))
    yield usage.row(f"SSTAP step, {large}, batch 2, as a new process")


def proposals() -> Iterator[Row]:
    import torch

    from benchmarks.peer import on_device, peer_bmn, peer_variables

    config, peer = sstap_jax.load_config("activitynet"), peer_bmn(100, 400)
    nms, zeros = sstap_jax.NmsSettings(**config.proposals), np.zeros(400, np.float32)
    framing, scoring = Framing(100, 100, None, zeros, zeros + 1), Scoring(**config.scoring)
    params = jax.device_put(peer_variables(peer)["params"])
    detector = sstap_jax.Detector(sstap_jax.BMN(), params, framing, scoring, nms, nms, 1, 1.0)
    features, peer = ACTIVITYNET.features(200), on_device(peer)
    about = {"video_name": "", "duration_second": 100, "duration_frame": 100, "feature_frame": 100}

    def theirs() -> None:
        with torch.inference_mode():
            for video in features[:_PEER_VIDEOS]:
                inputs = on_device(torch.from_numpy(video.T.copy())[None])
                peer.predict(inputs, [types.SimpleNamespace(metainfo=about)])

    def ours(count: int) -> object:
        return list(detector.localise([detector.video("", x, 1) for x in features[:count]], nms))

    one, peer_one = fastest(lambda: ours(1)), fastest(theirs) / _PEER_VIDEOS
    ours(2)  # several windows take another compiled program than one
    began = time.perf_counter()
    ours(200)
    yield Row("Features to proposals, 200 videos", time.perf_counter() - began, 200 * peer_one)
    yield Row("Features to proposals, 1 video", one, peer_one)


def nms() -> Iterator[Row]:
    from benchmarks.peer import import_mmaction

    import_mmaction()
    from mmaction.models.localizers.utils import soft_nms

    settings = sstap_jax.NmsSettings(100, 0.4, 0.5, 0.4)
    ours = jax.jit(lambda rows: sstap_jax.soft_nms(rows[:, :2], rows[:, 2], settings))
    for count in (5_000, 50_000):
        rows = np.random.default_rng(0).random((count, 3))
        rows[:, :2].sort()
        yield Row(
            f"Soft-NMS, 100 of {count:,}",
            fastest(lambda rows=rows: ours(rows)),
            fastest(lambda rows=rows: soft_nms(rows.copy(), 0.4, 0.5, 0.9, 100)),
        )
