import os
from pathlib import Path

import pytest

# Compiling takes most of the tests' time, and half as long without LLVM's optimisations.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """Tests and the processes that they start share compilations, and leave the user's alone."""
    folder = tmp_path_factory.mktemp("caches")
    os.environ["SSTAP_CACHE"] = str(folder)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "compiled")


@pytest.fixture(scope="session")
def real_data():
    """`real_data(name)` is that data set's folder under $SSTAP_DATA, or skips the test."""

    def find(name):
        folder = Path(os.environ.get("SSTAP_DATA", "")) / name
        if "SSTAP_DATA" not in os.environ or not folder.exists():
            pytest.skip(f"needs the data set {name} in the folder that SSTAP_DATA names")
        return folder

    return find
