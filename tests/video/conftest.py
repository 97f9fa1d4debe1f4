import numpy as np
import pytest

FIVE_SECONDS = np.arange(50) / 10


@pytest.fixture(scope="session")
def footage():
    pytest.importorskip("av", reason="needs the video extra")
    from benchmarks import footage

    return footage


@pytest.fixture(scope="session")
def ramp(footage):
    """Renders a video whose frame i, shown from `times[i]`, has the grey level `step` * i."""

    def render(path, times=FIVE_SECONDS, step=5, **options):
        pictures = (np.full((32, 48, 3), step * i, np.uint8) for i in range(len(times)))
        return footage.render(path, zip(times, pictures, strict=True), **options)

    return render
