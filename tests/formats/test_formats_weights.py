import json
import os
import warnings

import jax
import numpy as np
import pytest

import sstap_jax
from benchmarks.peer import peer_bmn
from sstap_jax import InputError
from sstap_jax.cli import main
from sstap_jax.data.results import read_results
from sstap_jax.localisation.import_weights import import_weights
from sstap_jax.localisation.store import load_weights

# A prime window, so that no tIoU equals a Soft-NMS threshold, where rounding would decide.
TIME, CHANNELS, BINS = 19, 8, 4
WIDTHS = {"hidden_dim_1d": 16, "hidden_dim_2d": 8, "hidden_dim_3d": 12}
VIDEO = {"video_name": "c", "duration_second": 100, "duration_frame": 2511, "feature_frame": 2480}


@pytest.fixture(scope="module")
def torch():
    pytest.importorskip("mmaction")
    with warnings.catch_warnings(action="ignore"):  # the peer's own, as it is imported
        peer_bmn(2, 4)
    return pytest.importorskip("torch")


def random_peer(torch, *sizes, **widths):
    """With PyTorch's own initial weights all scores are near 0.5, and rounding ranks them."""
    torch.manual_seed(0)
    peer = peer_bmn(*sizes, **widths).requires_grad_(False)
    for name, weight in peer.named_parameters():
        if name.endswith("weight"):
            torch.nn.init.kaiming_normal_(weight)
    return peer


def peer_proposals(torch, peer, features, video):
    from mmaction.structures import ActionDataSample

    batch = torch.tensor(features.T[None], dtype=torch.float32)
    [output] = peer.predict(batch, [ActionDataSample(metainfo=video)])
    return np.array([[*x["segment"], x["score"]] for x in output["proposal_list"]])


def assert_same(found, expected):
    np.testing.assert_allclose(np.column_stack(found[:2]), expected, rtol=1e-4, atol=1e-6)


def test_mmaction2s_own_proposals_on_real_features(torch, real_data, tmp_path):
    sample = real_data("formats") / "features/bmn-100x400.npy"
    peer, run, output = random_peer(torch, 100, 400), tmp_path / "run", tmp_path / "out.csv"
    torch.save({"state_dict": peer.state_dict()}, tmp_path / "bmn.pth")
    import_weights(sstap_jax.load_config("activitynet"), run, tmp_path / "bmn.pth")
    sstap_jax.predict(run, [sample], output, snippet_seconds=1.0)
    expected = peer_proposals(torch, peer, np.load(sample), VIDEO | {"duration_frame": 1600})
    assert len(expected) == 100
    assert_same(read_results(output)[sample.stem], expected)


def test_an_import_with_data_is_scored_on_their_time_scale(torch, project, tmp_path):
    from mmengine.logging import MessageHub

    peer, run = random_peer(torch, TIME, CHANNELS, BINS, **WIDTHS), tmp_path / "run"
    hub = MessageHub("import")
    hub.update_scalar("train/loss", 1.0)
    state = {f"module.{name}": x for name, x in peer.state_dict().items()}
    state["module.recons.0.weight"] = torch.zeros(1)  # SSTAP's
    torch.save({"state_dict": state, "message_hub": hub.state_dict()}, tmp_path / "bmn.pth")
    for name, entry in project.database.items():
        project.save(name, (TIME, CHANNELS))
        entry.update(VIDEO, annotations=[{"segment": [10, 40]}])
    config = project.config()
    import_weights(config, run, tmp_path / "bmn.pth")
    expected = peer_proposals(torch, peer, np.load(project.features / "c.npy"), VIDEO)
    assert_same(read_results(run / "proposals.json")["c"], expected)
    assert json.loads((run / "results.json").read_text())["videos"] == 2

    with pytest.raises(InputError, match="different config"):
        sstap_jax.train_and_evaluate(config, run)
    state["module.x_1d_b.0.bias"] += 1
    torch.save(state, tmp_path / "other.pth")
    with pytest.raises(InputError, match="holds other weights"):
        import_weights(config, run, tmp_path / "other.pth")
    for output in (run / "data.json", run / "proposals.json", config.data.annotations):
        with pytest.raises(InputError, match="an input or a part of the run"):
            sstap_jax.predict(run, [project.features], output, 1.0)


def test_jjboys_map_of_starts_and_ends(torch, tmp_path):
    """His later code is mmaction2's network with this mask, and it scores every pair."""
    peer = random_peer(torch, TIME, CHANNELS, BINS, **WIDTHS)
    from mmaction.models.localizers.utils import post_processing

    mask = np.zeros((TIME, BINS, TIME, TIME), np.float32)
    pairs = list(zip(*np.triu_indices(TIME), strict=True))
    for first, last in pairs:
        context = (last - first + 2) / 2
        region = first - context, last + 1 + context
        mask[:, :, first, last] = peer._get_interp1d_bin_mask(*region, TIME, BINS, 3)
    peer.sample_mask.copy_(torch.tensor(mask).view(TIME, -1))
    torch.save(peer.state_dict(), tmp_path / "bmn.pth", _use_new_zipfile_serialization=False)
    main(["import-weights", "--config=activitynet", f"--workdir={tmp_path}", f"{tmp_path}/bmn.pth"])

    features = np.random.default_rng(0).normal(size=(TIME, CHANNELS)).astype(np.float32)
    maps, start, end = (x[0].numpy() for x in peer._forward(torch.tensor(features.T[None])))
    candidates = [
        [a / TIME, (b + 1) / TIME, start[a] * end[b + 1] * maps[:, a, b].prod()]
        for a, b in pairs
        if b + 1 < TIME
    ]
    video = {"duration_frame": 16, "duration_second": TIME}
    kept = post_processing(np.array(candidates), video, 0.4, 0.5, 0.9, 100, 16)
    found = sstap_jax.load(tmp_path).propose(features, snippet_seconds=1.0)
    assert_same((found[:20, :2], found[:20, 2]), [[*x["segment"], x["score"]] for x in kept[:20]])


def test_other_checkpoints_are_refused_and_run_nothing(torch, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    state = random_peer(torch, TIME, CHANNELS, BINS, **WIDTHS).state_dict()
    for content, message in [
        ({"state_dict": {"fc.weight": torch.zeros(1)}}, "is not a BMN"),
        (state | {"sample_mask": state["sample_mask"].roll(1, 0)}, "boundary ratio"),
        (state | {"x_2d_p.6.bias": torch.zeros(3)}, "other sizes"),
        (state | {"x_2d_p.6.bias": torch.zeros(2) / 0}, "NaN"),
        (Marker(), "weights-only"),
    ]:
        torch.save(content, tmp_path / "bmn.pth")
        with pytest.raises(InputError, match=f"bmn.pth.*{message}"):
            import_weights(sstap_jax.load_config("custom"), tmp_path / "run", tmp_path / "bmn.pth")
    assert [path.name for path in tmp_path.iterdir()] == ["bmn.pth"]


def test_warm_start_keeps_all_but_a_first_layer_of_other_channels(project, tmp_path):
    from sstap_jax.data.videos import Framing, Video
    from sstap_jax.localisation import store
    from sstap_jax.localisation.warm_start import read_start
    from sstap_jax.models import build_model
    from sstap_jax.workdir import claim

    for entry in project.database.values():
        entry["annotations"] = [{"segment": [10, 14]}]
    sizes = {f"model__{x}_width": 4 for x in ("base", "proposal", "matching", "map")}
    settings = sizes | {"method": "supervised", "train__steps": 1, "batch__labelled": 1}
    config, earlier = project.config(**settings), tmp_path / "earlier"
    model, random = build_model(config.model, 8), np.random.default_rng(0)
    shapes = jax.eval_shape(model.init, jax.random.key(0), np.zeros((1, 16, 9)))["params"]
    params = jax.tree.map(lambda x: random.uniform(-0.5, 0.5, x.shape).astype("f4"), shapes)
    framing = Framing(16, 8, 1, np.zeros(9), np.ones(9))
    claim(earlier, config)
    store.record_data(earlier, framing, 1.0, labelled=["seen"])
    store.save_weights(earlier, params, 1)

    settings |= {"train__init_from": earlier, "optimiser__learning_rate": 1e-6}
    np.testing.assert_equal(read_start(project.config(**settings), framing, []), params)
    with pytest.raises(InputError, match=r"Add --config\.model\.bins=8"):
        read_start(project.config(**settings, model__bins=4), framing, [])
    with pytest.raises(InputError, match="learnt the labels of seen"):
        read_start(project.config(**settings), framing, [Video("seen", None, 1, 1.0, 1.0)])
    state = sstap_jax.train_and_evaluate(project.config(**settings), tmp_path / "run")
    del params["base_convs_0"]
    for trained in (load_weights(tmp_path / "run")[0], dict(state.student["backbone"])):
        assert trained.pop("base_convs_0")["kernel"].shape == (3, 6, 4)
        jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-5), trained, params)
