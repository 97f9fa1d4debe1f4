"""Tells a user who lacks a config's data where to get it."""

from pathlib import Path

from ml_collections import ConfigDict

from sstap_jax.errors import InputError

_OPENTAD = "https://github.com/sming256/OpenTAD/tree/main/tools/prepare_data"

_OWN = """\
  --config.data.features=DIR       a folder with one <video>.npy (time x channels) a recording
  --config.data.annotations=FILE   their segments, in ActivityNet's JSON layout
To try the program on generated data, use --config=demo."""

_PUBLISHED = {
    "thumos": f"""\
THUMOS14's annotations and two-stream TSN features are published at
{_OPENTAD}/thumos
  --config.data.features=DIR       the folder of <video>.npy files (time x 2048)
  --config.data.annotations=FILE   thumos_14_anno.json
  --config.data.test_subset=validation   which is that file's name for the test set
  --config.data.snippets_per_step=5      if the features have a row for every frame""",
    "activitynet": f"""\
ActivityNet v1.3's annotations and two-stream TSN features are published at
{_OPENTAD}/activitynet
  --config.data.features=DIR       the folder of v_<video>.npy files (time x 400)
  --config.data.annotations=FILE   activity_net.v1-3.min.json""",
}


def require_files(data: ConfigDict) -> None:
    problems = [
        f"data.{key} is not set." if data[key] is None else f"data.{key}: {data[key]} is missing."
        for key in ("features", "annotations")
        if data[key] is None or not Path(data[key]).exists()
    ]
    if problems:
        raise InputError(" ".join(problems) + "\n" + _PUBLISHED.get(data.name, _OWN))
