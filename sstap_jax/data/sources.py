"""The files that a config names, and where to get a published data set's."""

import glob
from pathlib import Path

from ml_collections import ConfigDict

from sstap_jax.errors import InputError

_OPENTAD = "https://github.com/sming256/OpenTAD/tree/main/tools/prepare_data"

_OWN = """\
  --config.data.features=DIR       a folder of videos, or of <video>.npy (time x channels)
  --config.data.annotations=FILE   a CSV table of video,start,end,label, or ActivityNet's JSON
To try the program on generated data, use --config=demo."""

_PUBLISHED = {
    "thumos": f"""\
THUMOS14's annotations and two-stream TSN features are published at
{_OPENTAD}/thumos
  --config.data.features=DIR       the folder of <video>.npy files (time x 2048)
  --config.data.annotations=FILE   thumos_14_anno.json, or another layout of docs/formats.md
  --config.data.snippets_per_step=5      if the features have a row for every frame""",
    "activitynet": f"""\
ActivityNet v1.3's annotations and two-stream TSN features are published at
{_OPENTAD}/activitynet
  --config.data.features=DIR       the folder of v_<video>.npy or .csv files (time x 400)
  --config.data.annotations=FILE   activity_net.v1-3.min.json, or BMN's anet_anno_action.json
  --config.data.skip_missing=true  if some of its videos have no features""",
}


def expand(source: str | Path) -> list[tuple[str, list[Path]]]:
    """Each comma-separated part of `source` with its paths: itself, or what it matches."""
    parts = [str(source)] if _exists(source) else [x.strip() for x in str(source).split(",")]
    expanded = []
    for part in parts:
        pattern = Path(part).expanduser() if part.startswith("~/") else part
        # Path.glob takes no absolute pattern.
        paths = [pattern] if _exists(pattern) else sorted(glob.glob(str(pattern)))  # noqa: PTH207
        if not paths:
            raise InputError(f"There is no file or folder {part or repr(str(source))}.")
        expanded.append((part, list(map(Path, paths))))
    return expanded


def annotation_files(source: str | Path) -> list[Path]:
    return [path for _, paths in expand(source) for path in paths]


def is_synthetic(data: ConfigDict) -> bool:
    return data.name == "synthetic" and data.features is None and data.annotations is None


def require_files(data: ConfigDict) -> None:
    problems = []
    for key in ("features", "annotations"):
        try:
            if data[key] is None:
                problems.append(f"data.{key} is not set.")
            else:
                expand(data[key])
        except InputError as error:
            problems.append(f"data.{key}: {error}")
    if problems:
        raise InputError(" ".join(problems) + "\n" + _PUBLISHED.get(data.name, _OWN))


def _exists(path: str | Path) -> bool:
    return path != "" and Path(path).exists()
