import numpy as np
import pytest

from kgma_jax import KGMA
from sstap_jax.recognition.dataset import draw, join
from sstap_jax.recognition.features import read_features
from sstap_jax.recognition.labels import read_labels


@pytest.fixture(scope="module", params=["jhmdb-deep768", "jhmdb-pose", "utd-mhad"])
def split(request, real_data):
    folder = real_data(request.param)
    features = read_features(next(folder.glob("features*")))
    (training, testing), _ = join(features, read_labels(folder / "labels.csv", 1), adopt=False)
    return draw(training, 5, None, seed=0), testing


def test_float32_pbb_predicts_as_the_float64_closed_form_does(split, request):
    training, testing = split
    iterative = KGMA().fit(training.clips, training.labels).predict(testing.clips)
    request.getfixturevalue("float64")
    exact = KGMA(solver="closed_form").fit(training.clips, training.labels)
    assert exact.coef_.dtype == exact.kernel_map_.landmarks[0].dtype == np.float64
    assert np.mean(iterative == exact.predict(testing.clips)) >= 0.995
