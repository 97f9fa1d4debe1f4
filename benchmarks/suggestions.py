"""Labels 10 videos, then 10 more as `suggest` says or at random, and prints AR@50 of each.

    python -m benchmarks.suggestions DATA_SET_FOLDER

`augmented` is trained for 400 steps. Random videos are drawn from the same candidates: as many as
were suggested, and enough to last as long.
"""

import itertools
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import sstap_jax

_VIDEOS, _DRAWS = 10, 5
_SETTINGS = {"method": "augmented", "train.steps": 400, "train.checkpoint_every": 400}
_SETTINGS |= {"model.max_duration": 32, "consistency.channel_dropout": 0.5, "detections.count": 30}


def compare(folder: Path, scratch: Path, seed: int) -> dict[str, float]:
    database = json.loads((folder / "annotations.json").read_text())["database"]
    for entry in database.values():  # without classes, since only recall is compared
        entry["annotations"] = [{"segment": one["segment"]} for one in entry["annotations"]]
    training = sorted(name for name, entry in database.items() if entry["subset"] == "training")
    drawn = list(np.random.default_rng(seed).permutation(training))

    def train(name: str, labelled: list[str]) -> float:
        # Videos with no entry are unlabelled.
        entries = {x: entry for x, entry in database.items() if x in labelled or x not in training}
        (path := scratch / f"{name}.json").write_text(json.dumps({"database": entries}))
        data = {"data.features": folder / "features", "data.annotations": path, "seed": seed}
        config = sstap_jax.load_config("custom", _SETTINGS | data)
        sstap_jax.train_and_evaluate(config, scratch / name)
        return json.loads((scratch / name / "results.json").read_text())["AR@50"]

    def minutes(videos: list[str]) -> float:
        return sum(database[video]["duration"] for video in videos) / 60

    first = drawn[:_VIDEOS]
    row = {"10 videos": train("first", first)}
    suggested, others = sstap_jax.suggest(scratch / "first", _VIDEOS), drawn[_VIDEOS:]
    as_long = next(
        count for count in itertools.count() if minutes(others[:count]) >= minutes(suggested)
    )
    choices = {"random": others[:_VIDEOS], "suggested": suggested, "as long": others[:as_long]}
    for name, added in choices.items():
        row[name] = train(name, first + added)
        row[f"{name}: minutes"] = minutes(added)
    print(row, file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    rows = []
    for draw in range(_DRAWS):
        with tempfile.TemporaryDirectory() as temporary:
            rows.append(compare(Path(sys.argv[1]), Path(temporary), draw))
    table = pd.DataFrame(rows)
    print(pd.concat([table, table.agg(["mean", "std"])]).round(1).to_string())
