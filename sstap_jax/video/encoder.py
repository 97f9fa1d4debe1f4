"""What turns a snippet's frames into features, and how a user names one."""

import hashlib
import importlib.util
import os
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8
from numpy.typing import ArrayLike

from sstap_jax.errors import InputError

DEFAULT = "microsoft/xclip-base-patch32"

Picture = UInt8[np.ndarray, "height width 3"]
Encode = Callable[[UInt8[np.ndarray, "frames height width 3"]], ArrayLike]


class Encoder(NamedTuple):
    """A plain function serves too. This gives it a name and other frames.

    Attributes:
        name: Recorded with the features. Those of different names are never mixed.
        encode: From a snippet's upright RGB frames to one vector.
        frames: How many a snippet has, evenly spaced in time.
        prepare: Applied to each frame as it is decoded, for example to shrink it.
        folder: Where X-CLIP was read from, if not from the hub.
    """

    name: str
    encode: Encode
    frames: int = 8
    prepare: Callable[[Picture], Picture] = np.asarray
    folder: str | None = None


EncoderChoice = Encoder | Encode | str | os.PathLike[str] | None


def load_encoder(choice: EncoderChoice = None, usual: str | None = None) -> Encoder:
    """`choice` is a function, `FILE.py:FUNCTION` or a folder with X-CLIP's files.

    None means $SSTAP_ENCODER, else the folder `usual` if it is there, else X-CLIP from the hub.
    """
    _require("av")
    if isinstance(choice, Encoder):
        return choice
    if callable(choice):
        return Encoder(getattr(choice, "__name__", type(choice).__name__), choice)
    # `usual` comes from a run's files, so it must never name code to run.
    given = str(choice or os.environ.get("SSTAP_ENCODER") or "")
    file, _, function = given.rpartition(":")
    if file.endswith(".py"):
        return _from_file(Path(file), function)
    if given not in ("", DEFAULT) and not Path(given).is_dir():
        raise InputError(
            f"The encoder {given} is neither a folder with X-CLIP's files nor FILE.py:FUNCTION."
        )
    _require("huggingface_hub", "safetensors")
    from sstap_jax.video.pretrained import load_xclip

    folder = given or usual
    return load_xclip(Path(folder) if folder and Path(folder).is_dir() else None)


def checksum(*paths: Path) -> str:
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def _from_file(path: Path, function: str) -> Encoder:
    try:
        found: Any = runpy.run_path(str(path))[function]
    except Exception as error:
        raise InputError(f"{path} must define {function}. It gave {error!r}.") from error
    # With the checksum, features from before an edit are not taken for the new function's.
    return found if isinstance(found, Encoder) else Encoder(f"{function}@{checksum(path)}", found)


def _require(*modules: str) -> None:
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise InputError(f"Reading videos needs {missing[0]}: pip install 'sstap-jax[video]'.")
