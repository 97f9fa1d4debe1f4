import numpy as np
import pytest

from sstap_jax.errors import InputError
from sstap_jax.video.encoder import DEFAULT, load_encoder


@pytest.fixture(scope="module")
def pretrained(footage):
    for module in ("huggingface_hub", "safetensors"):
        pytest.importorskip(module, reason="needs the video extra")
    from sstap_jax.video import pretrained

    return pretrained


def test_features_are_those_of_transformers(pretrained, real_data, tmp_path):
    import av

    from sstap_jax.video.decode import open_video

    path = real_data("videos") / "one-by-one-person-detection.mp4"
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    try:
        files = pretrained.download()
    except InputError as error:
        pytest.skip(str(error))
    encoder = load_encoder(DEFAULT)
    with open_video(path) as reader:
        snippet = next(reader.snippets(1.0, encoder.frames, encoder.prepare, skipped=8))
    ours = np.array(encoder.encode(snippet))

    # At 10 frames a second, these are on screen at 8 + (j + 1/2) / 8 seconds.
    wanted = [80, 81, 83, 84, 85, 86, 88, 89]
    with av.open(str(path)) as container:
        numbered = zip(range(90), container.decode(video=0), strict=False)
        frames = [frame.to_ndarray(format="rgb24") for i, frame in numbered if i in wanted]
    processor = transformers.VideoMAEImageProcessorPil.from_pretrained(files[0].parent)
    model = transformers.XCLIPModel.from_pretrained(files[0].parent).eval()
    with torch.inference_mode():
        output = model.get_video_features(**processor(frames, return_tensors="pt"))
    theirs = output.pooler_output[0].numpy()
    assert ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs) > 0.99999
    # Neighbouring snippets also have a high cosine, so it alone would pass a wrong frame.
    np.testing.assert_allclose(ours, theirs, atol=1e-4)

    for picture in (frames[0][:, :201], frames[0][:99, :150]):  # upright; smaller than the crop
        raw = processor([picture], do_rescale=False, do_normalize=False)["pixel_values"][0][0]
        np.testing.assert_array_equal(encoder.prepare(picture), np.moveaxis(np.array(raw), 0, -1))

    for file in files:
        (tmp_path / file.name).symlink_to(file)
    assert load_encoder(tmp_path).name == encoder.name


def test_a_folder_of_other_files_is_refused(pretrained, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match=r"lacks preprocessor_config\.json, model\.safetensors"):
        load_encoder(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text("{}")
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(InputError, match="is not X-CLIP"):
        load_encoder(tmp_path)
