"""Streams that the `nvc` on the PATH makes and decodes, for other hosts to agree with."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parents[2] / "data/golden"


def run(*words, status=(0,), **options):
    words = [str(word) for word in words]
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    result = subprocess.run(words, capture_output=True, timeout=120, check=False, **options)
    assert result.returncode in status, f"{' '.join(words)}\n{result.stderr.decode(errors='replace')[-3000:]}"
    return result


def ffmpeg(*words, **options):
    return run("ffmpeg", "-v", "error", "-y", *words, **options).stdout


def decoded(path, folder):
    """The raw frames, with lost ones concealed."""
    raw = folder / "decoded.yuv"
    run("nvc", "decode", path, "-y", "-o", raw, "--threads", 1, status=(0, 3))
    return raw.read_bytes()


@dataclass
class Stream:
    path: Path
    source: Path
    raw: bytes
    count: int

    def frames(self, first, end=None):
        size = len(self.raw) // self.count
        return self.raw[first * size : None if end is None else end * size]


def make_stream(folder, count, *source_options, size="48x32", sound=None, options=()):
    source, path = folder / "source.mkv", folder / "clip.nvc"
    inputs = ["-f", "lavfi", "-i", f"testsrc2=s=64x48:r=25:d={count / 25},scale={size}"]
    if sound:
        inputs += ["-f", "lavfi", "-i", f"sine=r=48000:d={count / 25}", "-c:a", sound]
    ffmpeg(*inputs, "-c:v", "ffv1", "-metadata", "title=Bars", *source_options, source)
    run("nvc", "encode", source, "-o", path, "--preset", "fast", "--threads", 1, *options)
    return Stream(path, source, decoded(path, folder), count)


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Two seconds with sound, and keyframes at 0 and 33."""
    tags = ["-colorspace", "bt709", "-color_range", "tv", "-metadata:s:a", "language=fra"]
    return make_stream(tmp_path_factory.mktemp("clip"), 50, *tags, sound="flac", options=("--keyint", 33))


@pytest.fixture(scope="session", params=["yuv420p10le", "yuva444p", "yuv422p10le", "gray", "bgr0"])
def other_format(request, tmp_path_factory):
    return make_stream(tmp_path_factory.mktemp("format"), 3, "-pix_fmt", request.param, size="35x19")


@pytest.fixture(scope="session")
def damaged_files(clip, tmp_path_factory):
    """With a bad byte at even steps, and cut short."""
    folder, whole = tmp_path_factory.mktemp("damaged"), clip.path.read_bytes()
    copies = [whole[:20], whole[: len(whole) * 2 // 3]]
    for at in range(9, len(whole), len(whole) // 7):
        copies.append(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
    for index, copy in enumerate(copies):
        (folder / f"{index}.nvc").write_bytes(copy)
    return sorted(folder.iterdir())


@pytest.fixture(scope="session")
def lost_frames(clip, tmp_path_factory):
    """The clip without sound, and with a bad byte in a B frame."""
    folder = tmp_path_factory.mktemp("lost")
    path = folder / "lost.nvc"
    run(
        "nvc",
        "encode",
        clip.source,
        "-o",
        path,
        "--preset",
        "fast",
        "--threads",
        1,
        "--keyint",
        33,
        "--map",
        "0:0",
    )
    whole = path.read_bytes()
    # The last bytes before a keyframe's sync marker are the checksum of a leaf.
    at = whole.rindex(b"\x00K\xb7\x9e") - 1
    path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    assert b"frame 31 is lost" in run("nvc", "verify", path, status=(3,)).stderr
    return Stream(path, clip.source, decoded(path, folder), clip.count)
