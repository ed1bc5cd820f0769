import io
import multiprocessing
import pickle
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import nvc
import pytest
from conftest import GOLDEN, decoded, ffmpeg


def planes(source, **options):
    return nvc.VideoDecoder(source, output="planes", num_threads=1, **options)


def raw(batch):
    return b"".join(plane[index].tobytes() for index in range(len(batch[0])) for plane in batch)


def test_every_way_of_asking_gives_the_programs_samples(clip):
    video = planes(clip.path)
    assert len(video) == 50
    assert b"".join(plane.tobytes() for frame in video for plane in frame) == clip.raw
    assert raw(video[10:20]) + raw(video[20:30]) + raw(video[30:]) == clip.frames(10)
    for key in (slice(3, 48, 11), slice(None, 40, -3), [49, 2, 2, -17], np.array([7, 40]), slice(5, 5)):
        assert raw(video[key]) == b"".join(clip.frames(i, i + 1) for i in np.arange(50)[key])
    assert b"".join(plane.tobytes() for plane in video[np.int64(-1)]) == clip.frames(49)
    for first, second in zip(video, [video[i] for i in range(3)], strict=False):
        assert np.array_equal(first[0], second[0])
        video[45]


@pytest.mark.parametrize("name", ["embedded", "odd_10bit", "v2_cut", "low_delay"])
def test_golden_streams(name, tmp_path):
    path = GOLDEN / f"{name}.nvc"
    video, expected = planes(path), decoded(path, tmp_path)
    assert raw(video[:]) == expected
    assert expected.endswith(raw(video[-1:]))


def test_other_formats(other_format):
    assert raw(planes(other_format.path)[:]) == other_format.raw


def test_rgb_follows_the_streams_matrix(clip):
    def by_ffmpeg(matrix):
        # In one step, FFmpeg's scaler takes a short cut with the chroma.
        scale = "scale=flags=bilinear+accurate_rnd:in_h_chr_pos=0,format=yuv444p,"
        scale += f"scale=in_color_matrix={matrix}:flags=accurate_rnd+full_chroma_int"
        source = ["-f", "rawvideo", "-s", "48x32", "-i", "-", "-vf", scale]
        rgb = ffmpeg(*source, "-pix_fmt", "rgb24", "-f", "rawvideo", "-", input=clip.frames(0, 2))
        return np.frombuffer(rgb, np.uint8).reshape(2, 32, 48, 3).astype(int)

    frames = nvc.VideoDecoder(clip.path, dimension_order="NHWC")[:2]
    assert np.abs(frames - by_ffmpeg("bt709")).max() <= 2
    assert np.abs(frames - by_ffmpeg("bt601")).max() > 10
    assert np.array_equal(nvc.VideoDecoder(clip.path)[1], frames[1].transpose(2, 0, 1))
    deep = nvc.VideoDecoder(clip.path, output="rgba", dtype=np.uint16, dimension_order="NHWC")[:2]
    assert np.abs(deep[..., :3] / 257 - frames).max() <= 0.51
    assert (deep[..., 3] == 65535).all()


def test_times_and_metadata(clip):
    video = planes(clip.path)
    about = video.metadata
    assert (about.width, about.height, about.num_frames, about.pixel_format) == (48, 32, 50, "yuv420p")
    assert (about.average_fps, about.duration_seconds, about.color_space) == (25, 2, 1)
    assert about.tags["title"] == "Bars"
    frame = video.get_frame_played_at(1.339)
    assert (frame.pts_seconds, frame.duration_seconds) == (1.32, 0.04)
    batch = video.get_frames_played_at(video.get_frames_in_range(0, 50).pts_seconds)
    assert raw(batch.data) == clip.raw
    assert raw(video.get_frames_played_in_range(0.21, 0.28).data) == clip.frames(5, 7)
    assert len(video.get_frames_played_in_range(1.9, float("inf"))) == 3
    for seconds in (-0.01, 2, float("nan")):
        with pytest.raises(IndexError, match="plays from 0.0 to 2.0 s"):
            video.get_frame_played_at(seconds)


def test_sources(clip):
    data = clip.path.read_bytes()
    embedded = io.BytesIO(b"other" + data)
    embedded.seek(5)
    with open(clip.path, "rb") as file, subprocess.Popen(["cat", clip.path], stdout=subprocess.PIPE) as pipe:
        for source in (str(clip.path), data, memoryview(data), embedded, file, pipe.stdout):
            video = planes(source)
            assert raw(video[33:34]) == raw(pickle.loads(pickle.dumps(video))[33:34]) == clip.frames(33, 34)


def test_mistakes_raise_ordinary_exceptions(clip, tmp_path):
    class Failing(io.BytesIO):
        def read(self, count):
            raise ConnectionResetError

    video = planes(clip.path)
    for error, words, action in [
        (FileNotFoundError, "none.nvc", lambda: planes(tmp_path / "none.nvc")),
        (nvc.Error, "source.mkv: not an nvc", lambda: planes(clip.source)),
        (TypeError, "not int", lambda: planes(3)),
        (ValueError, "device must be", lambda: planes(clip.path, device="tpu")),
        (nvc.Error, "no usable CUDA GPU|without CUDA", lambda: planes(clip.path, device="cuda:99")[0]),
        (nvc.Error, "needs model", lambda: planes(clip.path, model=GOLDEN / "tiny.nvm")[0]),
        (IndexError, "no frame 50", lambda: video[50]),
        (TypeError, "float", lambda: video[1.0]),
        (TypeError, "mask", lambda: video[np.ones(50, bool)]),
        (ConnectionResetError, None, lambda: planes(Failing(b"1234"))),
    ]:
        with pytest.raises(error, match=words):
            action()
    assert raw(video[:1]) == clip.frames(0, 1)


def test_a_lost_frame_raises_or_is_concealed(lost_frames):
    video = planes(lost_frames.path)
    for key in (31, slice(None)):
        with pytest.raises(nvc.DamagedError, match="lost.nvc: .*frame 31 is lost"):
            video[key]
    assert raw(video[[28, 40]]) == lost_frames.frames(28, 29) + lost_frames.frames(40, 41)
    with pytest.warns(nvc.DamageWarning, match="frame 31"):
        assert raw(planes(lost_frames.path, on_damage="conceal")[31:32]) == lost_frames.frames(31, 32)


def test_any_damage_is_an_error_or_concealed_as_by_the_program(damaged_files, tmp_path):
    with pytest.raises(nvc.DamagedError):
        planes(damaged_files[0], on_damage="conceal")
    with pytest.raises(nvc.DamagedError, match="cut short"):
        planes(damaged_files[1])
    warnings.simplefilter("ignore", nvc.DamageWarning)
    for path in damaged_files[1:]:
        assert raw(planes(path, on_damage="conceal")[:]) == decoded(path, tmp_path)


def frames_of(video, first):
    return raw(video[first : first + 2])


def send_frames_of(video, queue):
    queue.put(frames_of(video, 2))


# These are the two ways in which a DataLoader starts its workers.
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_take_a_decoder_that_is_in_use(clip, method):
    video = nvc.VideoDecoder(clip.path, output="planes", num_threads=2)
    video[0], video[1]
    context = multiprocessing.get_context(method)
    queue = context.Queue()
    worker = context.Process(target=send_frames_of, args=(video, queue))
    worker.start()
    assert queue.get(timeout=60) == frames_of(video, 2) == clip.frames(2, 4)
    worker.join(60)
    assert worker.exitcode == 0


def test_threads_may_share_a_decoder(clip):
    video = planes(clip.path)
    with ThreadPoolExecutor(3) as pool:
        assert b"".join(pool.map(lambda first: frames_of(video, first), range(0, 12, 2))) == clip.frames(
            0, 12
        )


def test_decoding_releases_the_gil(clip):
    video = planes(clip.path.read_bytes())
    video[0]
    finished = []
    interval = sys.getswitchinterval()
    # Now a thread stops only where it lets go.
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=lambda: finished.append(video[1:]))
        thread.start()
        assert not finished
        thread.join()
    finally:
        sys.setswitchinterval(interval)


def test_a_program_may_end_in_the_middle_and_needs_no_torch(clip):
    code = "import nvc, sys; frames = iter(nvc.VideoDecoder(sys.argv[1])); next(frames); print('torch' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", code, clip.path], capture_output=True, check=True)
    assert (result.stdout, result.stderr) == (b"False\n", b"")
