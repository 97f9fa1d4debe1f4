import numpy as np
import pytest

from sstap_jax.data.videos import Framing
from sstap_jax.detection import detector, pieces
from sstap_jax.detection.decode import Scoring
from sstap_jax.detection.nms import NmsSettings
from sstap_jax.models.backbone import Scores

LONGEST = 8


def flawless(model, params, framing, videos):
    """In place of a network: channel 0 gives the steps of the action that starts there, if any."""
    for video in videos:
        lengths = framing.read(video, 0, framing.steps(video))[:, 0]
        cells = (np.arange(LONGEST)[:, None] + 1 == lengths).astype(np.float32)
        yield Scores(np.ones_like(lengths), np.ones_like(lengths), cells, cells)


@pytest.mark.parametrize("pooling", [1, 3])
def test_a_recording_in_pieces_gives_each_action_once_and_unshifted(monkeypatch, pooling):
    monkeypatch.setattr(detector, "score_videos", flawless)
    monkeypatch.setattr(pieces, "_MOST_CELLS", 0)
    steps, seconds = 2050, 0.3
    starts = np.unique([*range(0, steps - LONGEST, 73), 511, 512, 1024, 1535, steps - 5])
    features = np.zeros((steps, 1), np.float32)
    features[starts] = 5
    framing = Framing(16, LONGEST, pooling, np.zeros(1, np.float32), np.ones(1, np.float32))
    proposer = detector.Detector(None, None, framing, Scoring(), NmsSettings(), NmsSettings(), 1)
    features = features.repeat(pooling, axis=0)
    assert len(pieces.cut(proposer.video("a", features, seconds), framing)) == 5

    found = proposer.propose(features, seconds)
    assert (np.diff(found[:, 2]) <= 0).all()
    expected = np.column_stack([starts, starts + 5]) * pooling * seconds
    np.testing.assert_allclose(np.sort(found[:, :2], axis=0), expected)
