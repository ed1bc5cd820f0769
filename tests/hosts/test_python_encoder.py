import io

import numpy as np
import nvc
import pytest
from conftest import GOLDEN, decoded, ffmpeg, run


def gradient(count=3, channels=3):
    frame, y, x, channel = np.ogrid[:count, :18, :34, :channels]
    return (40 + 3 * frame + x * channel + 2 * y * (3 - channel)).astype(np.uint8)


def encoded(*batches, **options):
    file = io.BytesIO()
    with nvc.VideoEncoder(file, 25, preset="fast", num_threads=1, **options) as encoder:
        for batch in batches:
            encoder.write(batch)
    return file.getvalue()


def test_planes_are_coded_as_by_the_program(clip, tmp_path):
    samples = np.frombuffer(ffmpeg("-i", clip.source, "-an", "-f", "rawvideo", "-"), np.uint8).reshape(50, -1)
    y, u, v = np.split(samples, [48 * 32, 48 * 40], axis=1)
    planes = (y.reshape(50, 32, 48), u.reshape(50, 16, 24), v.reshape(50, 16, 24))
    with nvc.VideoEncoder(tmp_path / "own.nvc", 25, preset="fast", keyint=33, num_threads=1) as encoder:
        encoder.write(tuple(plane[0] for plane in planes))
        encoder.write(tuple(plane[1:] for plane in planes))
    assert decoded(tmp_path / "own.nvc", tmp_path) == clip.raw


def test_rgb_comes_back_however_it_lay_in_memory():
    frames = gradient()
    stream = encoded(frames, dimension_order="NHWC", quality=95)
    video = nvc.VideoDecoder(stream, dimension_order="NHWC")
    assert np.abs(video[:].astype(int) - frames).mean() < 1.5
    assert (video.metadata.pixel_format, video.metadata.color_space) == ("yuv420p", 6)
    planar = frames.transpose(0, 3, 1, 2)
    mirrored_twice = frames[:, ::-1, :, ::-1].copy()[:, ::-1, :, ::-1]
    assert encoded(planar, quality=95) == encoded(*planar.copy(), quality=95) == stream
    assert encoded(mirrored_twice, dimension_order="NHWC", quality=95) == stream


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_lossless_rgba_is_exact(dtype):
    frames = np.random.default_rng(1).integers(0, np.iinfo(dtype).max, (2, 4, 9, 17), dtype, endpoint=True)
    assert np.array_equal(
        nvc.VideoDecoder(encoded(frames, lossless=True), output="rgba", dtype=dtype)[:], frames
    )


def test_grey_with_alpha_is_two_planes():
    planes = tuple(gradient(channels=2).transpose(3, 0, 1, 2))
    video = nvc.VideoDecoder(encoded(planes, lossless=True), output="planes")
    assert video.metadata.pixel_format == "graya"
    assert np.array_equal(video[:], planes)


def test_times_and_an_own_model_are_kept(tmp_path):
    path = tmp_path / "timed.nvc"
    with nvc.VideoEncoder(path, 30000 / 1001, dimension_order="NHWC", model=GOLDEN / "tiny.nvm") as encoder:
        encoder.write(gradient(2), [1.5, 1.6])
        with pytest.raises(ValueError, match="must rise"):
            encoder.write(gradient(1)[0], 1.6)
        encoder.write(gradient(1)[0], 4)
    assert list(nvc.VideoDecoder(path).get_frames_in_range(0, 3).pts_seconds) == [1.5, 1.6, 4]
    assert b"30000/1001" in run("nvc", "info", path).stdout


def test_mistakes_are_named():
    rgb = gradient().transpose(0, 3, 1, 2)
    for error, words, batches, options in [
        (TypeError, "not float64", [rgb / 255], {}),
        (ValueError, "3 or 4 channels", [gradient()], {}),
        (ValueError, "shapes", [rgb, rgb[..., 1:]], {}),
        (ValueError, "shapes", [(rgb[0, 0],) * 3], {}),
        (ValueError, "quality", [rgb], {"quality": 101}),
        (ValueError, "not lossless", [rgb], {"lossless": True, "pixel_format": "yuv420p"}),
        (ValueError, "not lossless", [rgb, rgb.astype(np.uint16)], {"lossless": True}),
        (ValueError, "no frame", [], {}),
    ]:
        with pytest.raises(error, match=words):
            encoded(*batches, **options)


def test_a_failure_leaves_the_older_file(tmp_path):
    path = tmp_path / "old.nvc"
    path.write_bytes(b"older")
    with (
        pytest.raises(KeyError),
        nvc.VideoEncoder(path, 25, dimension_order="NHWC", low_delay=True) as encoder,
    ):
        encoder.write(gradient())
        raise KeyError
    with pytest.warns(UserWarning, match="never closed"):
        nvc.VideoEncoder(path, 25)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"older"]
    with pytest.raises(OSError, match="No space"), nvc.VideoEncoder("/dev/full", 25) as encoder:
        encoder.write(gradient().transpose(0, 3, 1, 2))
