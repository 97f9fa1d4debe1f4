"""Features from `extract`: a plain .npy array, then a line of JSON that says what they are.

NumPy stops reading at the array's end. So the record travels with the features, is written in the
same atomic step, and is gone if they are changed and saved again.
"""

import json
import math
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from sstap_jax.errors import InputError
from sstap_jax.files import atomic_path

FORMAT_VERSION = 1
_MARK = b"\nsstap-extract "
_MOST_BYTES = 1 << 15


class Record(NamedTuple):
    """Where features came from. Times are in seconds.

    Attributes:
        encoder: Its name.
        encoder_folder: Where X-CLIP's files were, if not on the hub.
        video: The absolute path.
        video_state: Its size and modification time, which spare most readings of its checksum.
    """

    encoder: str
    encoder_folder: str | None
    snippet_seconds: float
    duration: float
    video: str
    video_state: str
    video_checksum: str


def write_extracted(
    path: Path, features: Float[np.ndarray, "snippets channels"], record: Record
) -> None:
    content = json.dumps({"format_version": FORMAT_VERSION, **record._asdict()})
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.save(file, features)
        file.write(_MARK + content.encode() + b"\n")


def read_record(path: Path) -> Record | None:
    """None for a file that `extract` did not write."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _MOST_BYTES, 0))
        _, mark, line = file.read().rpartition(_MARK)
    if not mark:
        return None
    try:
        content = json.loads(line)
        version = content.pop("format_version")
        if version == FORMAT_VERSION:
            record = Record(**content)
            if not (0 < record.snippet_seconds < math.inf and 0 < record.duration < math.inf):
                raise ValueError("no time base")
            return record
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"The record at the end of {path} is damaged. Extract anew.") from error
    raise InputError(
        f"{path} has format {version}; this release reads {FORMAT_VERSION}. Upgrade sstap-jax."
    )
