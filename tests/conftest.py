import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """`real_data(name)` is that data set's folder under $SSTAP_DATA, or skips the test."""

    def find(name):
        folder = Path(os.environ.get("SSTAP_DATA", "")) / name
        if "SSTAP_DATA" not in os.environ or not folder.exists():
            pytest.skip(f"needs the data set {name} in the folder that SSTAP_DATA names")
        return folder

    return find
