"""Makes an encoder of X-CLIP's files, from the Hugging Face hub or a folder."""

import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
from jaxtyping import Array, Float, PyTree, UInt8
from PIL import Image

from sstap_jax.errors import InputError
from sstap_jax.files import read_json
from sstap_jax.video import xclip
from sstap_jax.video.encoder import DEFAULT, Encoder, Picture, checksum

REVISION = "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963"
_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
_VIDEO_HALF = ("vision_model.", "visual_projection.", "mit.")


def load_xclip(folder: Path | None = None) -> Encoder:
    """Named by its files' checksum, so a copy of the hub's files is the same encoder."""
    paths = [folder / name for name in _FILES] if folder else download()
    if missing := [path.name for path in paths if not path.is_file()]:
        raise InputError(f"{folder} lacks {', '.join(missing)}. Copy them from {DEFAULT}.")
    try:
        vision, preprocessing = read_json(paths[0])["vision_config"], read_json(paths[1])
        if vision["hidden_act"] != "quick_gelu":
            raise KeyError("quick_gelu")
        heads = vision["num_attention_heads"], vision["mit_num_attention_heads"]
        sizes, frames = xclip.Sizes(*heads, vision["layer_norm_eps"]), vision["num_frames"]
        size, resample = preprocessing["size"], preprocessing["resample"]
        shortest = size["shortest_edge"] if isinstance(size, dict) else size
        prepare = functools.partial(_crop, shortest, vision["image_size"], resample)
        mean, deviation = (np.float32(preprocessing[key]) for key in ("image_mean", "image_std"))
    except (KeyError, TypeError) as error:
        raise InputError(f"The model in {folder} is not X-CLIP: it has no {error}.") from error
    # Read at the first snippet, for videos that are already extracted need only the name.
    weights = functools.cache(functools.partial(_read_weights, paths[2]))

    def encode(snippet: UInt8[np.ndarray, "frames side side 3"]) -> Float[Array, " channels"]:
        return xclip.encode(weights(), (snippet / np.float32(255) - mean) / deviation, sizes)

    origin = str(folder.resolve()) if folder else None
    return Encoder(f"xclip@{checksum(*paths)}", encode, frames, prepare, origin)


def download() -> list[Path]:
    """At a pinned revision, the hub's client asks the network only for files that it lacks."""
    from huggingface_hub import hf_hub_download

    try:
        return [Path(hf_hub_download(DEFAULT, name, revision=REVISION)) for name in _FILES]
    except Exception as error:  # the client passes on those of whichever HTTP library it uses
        raise InputError(
            f"Cannot download {DEFAULT}. Without a network, copy its {', '.join(_FILES)} into a "
            f"folder, and set SSTAP_ENCODER to that. The hub's client says: {error}"
        ) from error


def _read_weights(path: Path) -> PyTree:
    params: dict[str, Any] = {}
    try:
        with safetensors.safe_open(path, "numpy") as file:
            for name in filter(lambda name: name.startswith(_VIDEO_HALF), file.keys()):
                *branches, leaf = name.split(".")
                branch = functools.reduce(lambda at, key: at.setdefault(key, {}), branches, params)
                branch[leaf] = jax.device_put(file.get_tensor(name).astype(np.float32, copy=False))
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}). Download it again.") from error
    return params


def _crop(shortest: int, side: int, resample: int, picture: Picture) -> Picture:
    """Scales the shorter edge to `shortest`, and keeps the middle square."""
    image = Image.fromarray(picture)
    width, height = (int(shortest * edge / min(image.size)) for edge in image.size)
    left, top = (width - side) // 2, (height - side) // 2
    scaled = image.resize((width, height), resample)
    return np.asarray(scaled.crop((left, top, left + side, top + side)))
