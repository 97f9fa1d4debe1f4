"""Where converted and extracted features are kept between runs."""

import hashlib
import os
from pathlib import Path

import platformdirs

_VERSION = 1


def cache_folder(origin: object) -> Path:
    """The folder for what is made from `origin`. It may not exist yet."""
    root = os.environ.get("SSTAP_CACHE") or platformdirs.user_cache_path("sstap-jax")
    return Path(root) / f"features-{_VERSION}" / digest(origin)


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
