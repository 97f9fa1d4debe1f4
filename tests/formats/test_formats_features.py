import os

import numpy as np
import pandas as pd
import pytest

from sstap_jax import InputError
from sstap_jax.data.dataset import load_dataset
from sstap_jax.data.features import summarise
from sstap_jax.data.framing import choose_framing
from sstap_jax.data.streams import find_features
from sstap_jax.files import load_array

VALUES = np.arange(15.0).reshape(5, 3) / 4


def read(source):
    return {name: np.array(load_array(x.npy())) for name, x in find_features([source]).items()}


def save_hdf5(path, arrays):
    with pytest.importorskip("h5py").File(path, "w") as file:
        file.update(arrays)


WRITERS = {
    "half.npy": lambda path: np.save(path, VALUES.astype(np.float16)),
    "swapped.npy": lambda path: np.save(path, np.asfortranarray(VALUES.astype(">f8"))),
    "only.npz": lambda path: np.savez_compressed(path, VALUES),
    "opentad.npz": lambda path: np.savez(path, feats=VALUES, fps=30),
    "own.h5": lambda path: save_hdf5(path, {"own": VALUES, "fps": 30}),
    "usual.hdf5": lambda path: save_hdf5(path, {"features": VALUES.astype(np.float16)}),
    "c3d.h5": lambda path: save_hdf5(path, {"c3d/c3d_features": VALUES}),
    "bmn.csv": lambda path: pd.DataFrame(VALUES).add_prefix("f").to_csv(path, index=False),
    "bare.csv": lambda path: np.savetxt(path, VALUES, delimiter=","),
    "pandas.csv": lambda path: pd.DataFrame(VALUES).to_csv(path),
    "german.csv": lambda path: pd.DataFrame(VALUES, columns=list("xyz")).to_csv(
        path, sep=";", decimal=",", index_label="Time", encoding="utf-8-sig"
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_container_gives_the_same_array(tmp_path, name):
    WRITERS[name](tmp_path / name)
    (tmp_path / "features.json").write_text("{}")
    np.testing.assert_equal(read(tmp_path), {name.partition(".")[0]: VALUES})


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_containers_end_in_a_result_or_a_clear_error(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for place in random.integers(len(whole), size=12):
        # HDF5's own library is only shown files that are cut short: it can crash on others.
        rest = b"" if place % 2 or name.endswith("5") else b"#" + whole[place + 1 :]
        path.write_bytes(whole[:place] + rest)
        try:
            assert all(summarise(x, path).snippets for x in read(path).values())
        except InputError as error:
            assert name in str(error)


def test_streams_are_joined_in_order_and_cut_to_the_shorter(tmp_path):
    rgb, flow = np.random.default_rng(0).normal(size=(2, 51, 4)).astype(np.float32)
    for part, name in (("val", "a"), ("test", "b")):
        save_hdf5(tmp_path / f"rgb_{part}.h5", {name: rgb})
        save_hdf5(tmp_path / f"flow_{part}.h5", {name: flow[:50, :2]})
    joined = np.hstack([flow[:50, :2], rgb[:50]])
    source = f"{tmp_path}/flow_*.h5,{tmp_path}/rgb_*.h5"
    np.testing.assert_equal(read(source), {"a": joined, "b": joined})
    with pytest.raises(InputError, match=r"both named .* streams"):
        read(tmp_path)
    with pytest.raises(InputError, match=r"rgb_val\.h5 has nothing to join"):
        read(f"{tmp_path}/flow_*.h5,{tmp_path}/rgb_val.h5")
    save_hdf5(tmp_path / "flow_val.h5", {"a": flow[::2]})
    with pytest.raises(InputError, match="26 and 51 rows"):
        read(source)


def test_the_cache_is_reused_until_its_source_changes(tmp_path, cache):
    path = tmp_path / "a.csv"
    path.write_text("x,y\n1,2\n")
    streams, before = find_features([path])["a"], path.stat()
    assert streams.npy().stat().st_ino == streams.npy().stat().st_ino
    path.write_text("x,y\n3,4\n")
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.touch()  # file times are coarser than this test is long
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert np.load(streams.npy()).tolist() == [[3, 4]]
    assert len(list(cache.rglob("*.npy"))) == 1


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.pkl"])
def test_nothing_is_unpickled(tmp_path, name):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with (tmp_path / name).open("wb") as file:
        (np.savez if name == "a.npz" else np.save)(file, np.array([[Marker()]]))
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("shape", [(5_000_001, 2), (2, 16_385)])
def test_limits(tmp_path, shape):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", shape, "f4")
    with pytest.raises(InputError, match=r"a\.h5.*the limit is"):
        read(tmp_path)


def test_subsampling_takes_every_fifth_row_from_the_first(project):
    config = project.config(
        data__snippets_per_step=5, data__subsample=True, data__standardise=False
    )
    dataset = load_dataset(config)
    framing, video = choose_framing(config, dataset, dataset.labelled), dataset.labelled[0]
    np.testing.assert_equal(framing.read(video, 0, framing.steps(video)), video.features()[::5])
    assert framing.step_seconds(video) == 2.5


def test_a_frame_stride_gives_each_video_its_own_seconds(project):
    for name, fps in zip("abcd", [25, 30, 5, 30], strict=True):
        project.database[name]["fps"] = fps
        project.save(name, (100 * fps // 5, 6))
    dataset = load_dataset(project.config(data__frame_stride=5))
    assert [x.snippet_seconds for x in dataset.labelled + dataset.scored] == [0.2, 1 / 6, 1, 1 / 6]
    assert dataset.snippet_seconds is None
    del project.database["b"]["fps"]
    with pytest.raises(InputError, match=r"fps.*b\.npy"):
        load_dataset(project.config(data__frame_stride=5))
