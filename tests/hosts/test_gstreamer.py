"""GST_PLUGIN_PATH has the plug-in's folder."""

import hashlib
import os

import pytest
from conftest import GOLDEN, decoded, ffmpeg, make_stream, run

pytestmark = pytest.mark.skipif("GST_PLUGIN_PATH" not in os.environ, reason="there is no plug-in")

# Seeks in a paused player, and prints the stream time and the hash of each picture that it then holds.
SEEKER = """
import hashlib, sys, gi
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init()
player = Gst.parse_launch(f"playbin uri=file://{sys.argv[1]} audio-sink=fakesink video-sink=fakesink")
player.set_state(Gst.State.PAUSED)
for seek in sys.argv[2:]:
    player.get_state(Gst.CLOCK_TIME_NONE)
    time, *names = seek.split(",")
    flags = Gst.SeekFlags(sum(int(getattr(Gst.SeekFlags, name)) for name in ["FLUSH", *names]))
    assert player.seek_simple(Gst.Format.TIME, flags, int(time) * Gst.MSECOND)
    player.get_state(Gst.CLOCK_TIME_NONE)
    buffer = player.get_property("sample").get_buffer()
    digest = hashlib.md5(buffer.extract_dup(0, buffer.get_size())).hexdigest()
    print(player.query_position(Gst.Format.TIME)[1] // Gst.MSECOND, digest)
player.set_state(Gst.State.NULL)
"""

# Prints a pipeline's warnings and its error. gst-launch 1.22 can hang on an early error of any element.
COMPLAINER = """
import sys, gi
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init()
pipeline = Gst.parse_launch(sys.argv[1])
pipeline.set_state(Gst.State.PLAYING)
while (message := pipeline.get_bus().timed_pop(Gst.CLOCK_TIME_NONE)).type != Gst.MessageType.EOS:
    if message.type == Gst.MessageType.WARNING:
        print(*message.parse_warning())
    if message.type == Gst.MessageType.ERROR:
        print(*message.parse_error())
        break
pipeline.set_state(Gst.State.NULL)
"""


def launch(pipeline, **options):
    result = run(
        "gst-launch-1.0", *pipeline.split(), env={**os.environ, "G_DEBUG": "fatal-criticals"}, **options
    )
    return (result.stdout + result.stderr).decode()


def complaints(pipeline):
    env = {**os.environ, "G_DEBUG": "fatal-criticals"}
    return run("/usr/bin/python3", "-c", COMPLAINER, pipeline, env=env).stdout.decode()


def play(path, folder, **options):
    """The pictures and the sound. Rows are padded to four bytes."""
    video, audio = folder / "video.raw", folder / "audio.raw"
    audio.write_bytes(b"")
    sinks = [
        f"video-sink=filesink location={video}",
        f"audio-sink=audioconvert ! audio/x-raw,format=S16LE ! filesink location={audio}",
    ]
    env = {**os.environ, "G_DEBUG": "fatal-criticals"}
    run(
        "gst-launch-1.0",
        "playbin",
        f"uri=file://{path}",
        "flags=audio+video+native-video",
        *sinks,
        env=env,
        **options,
    )
    return video.read_bytes(), audio.read_bytes()


def test_a_player_finds_the_type_and_gets_exact_pictures_and_sound(clip, tmp_path):
    nameless = tmp_path / "nameless"
    nameless.write_bytes(clip.path.read_bytes())
    assert play(nameless, tmp_path) == (clip.raw, ffmpeg("-i", clip.source, "-vn", "-f", "s16le", "-"))


def test_a_pipe(clip, tmp_path):
    launch(f"fdsrc ! decodebin ! video/x-raw ! filesink location={tmp_path}/v", input=clip.path.read_bytes())
    assert (tmp_path / "v").read_bytes() == clip.raw


@pytest.mark.parametrize("name", ["embedded", "v2_cut"])
def test_golden_streams(name, tmp_path):
    launch(f"filesrc location={GOLDEN}/{name}.nvc ! nvcdemux ! nvcdec ! filesink location={tmp_path}/v")
    assert (tmp_path / "v").read_bytes() == decoded(GOLDEN / f"{name}.nvc", tmp_path)


@pytest.mark.parametrize("codec", ["aac", "libopus", "libvorbis", "libmp3lame", "ac3", "pcm_s24le"])
def test_sound_in_other_codecs(codec, tmp_path):
    stream = make_stream(tmp_path, 10, size="16x16", sound=codec)
    assert len(play(stream.path, tmp_path)[1]) / 2 / 48000 == pytest.approx(0.4, abs=0.04)


def test_sound_that_starts_late_holds_nothing_up(tmp_path):
    stream = make_stream(
        tmp_path, 10, "-vf", "setpts=40*PTS", "-af", "asetpts=PTS+15/TB", size="16x16", sound="flac"
    )
    pictures, sound = play(stream.path, tmp_path)
    assert pictures == stream.raw and len(sound) >= 2 * 19200


def test_the_discoverer(clip):
    about = run("gst-discoverer-1.0", "-v", clip.path).stdout.decode()
    for words in ("Duration: 0:00:02.000", "Seekable: yes", "Width: 48", "title: Bars", "Language: fr"):
        assert words in about


def test_seeking(clip):
    seeks = {"1600,ACCURATE": 40, "200,ACCURATE": 5, "1600,KEY_UNIT": 33, "100,KEY_UNIT,SNAP_AFTER": 33}
    # GStreamer's bindings are for the system's Python.
    found = run("/usr/bin/python3", "-c", SEEKER, clip.path, *seeks).stdout.decode().splitlines()
    assert found == [f"{40 * n} {hashlib.md5(clip.frames(n, n + 1)).hexdigest()}" for n in seeks.values()]


def test_the_desktops_thumbnailer(clip, tmp_path):
    run("totem-video-thumbnailer", "--raw", "--no-limit", "--time", 1, clip.path, tmp_path / "a.png")
    found = ffmpeg("-i", tmp_path / "a.png", "-s", "48x32", "-pix_fmt", "yuv420p", "-f", "rawvideo", "-")
    assert sum(abs(a - b) for a, b in zip(found, clip.frames(25, 26), strict=True)) / len(found) < 16


def test_the_encoder_gives_the_programs_pictures(clip, tmp_path):
    ffmpeg("-i", clip.source, "-an", "-pix_fmt", "nv12", "-f", "rawvideo", tmp_path / "source")
    source = f"filesrc location={tmp_path}/source ! rawvideoparse format=nv12 width=48 height=32 !"
    run(
        "gst-launch-1.0",
        *source.split(),
        "nvcenc",
        "options=preset=fast keyint=33",
        "!",
        "filesink",
        f"location={tmp_path}/a.nvc",
    )
    run("nvc", "verify", tmp_path / "a.nvc")
    assert decoded(tmp_path / "a.nvc", tmp_path) == clip.raw
    assert "unknown option" in complaints(f"{source} nvcenc options=colour=1 ! fakesink")


@pytest.mark.parametrize("name", ["I420_10LE", "Y42B", "A444_10LE", "GRAY8", "GBRA", "RGBA64_LE"])
def test_other_formats_go_in_and_come_out(name, tmp_path):
    source = f"videotestsrc num-buffers=2 ! video/x-raw,format={name},width=24,height=18 !"
    launch(f"{source} filesink location={tmp_path}/a")
    launch(f"{source} nvcenc options=lossless=1 ! nvcdemux ! nvcdec ! filesink location={tmp_path}/b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_damage_is_a_warning_or_an_error(lost_frames, damaged_files, tmp_path):
    pipeline = "filesrc location={} ! nvcdemux ! nvcdec ! filesink location={}/v"
    assert "frame 31 is lost" in launch(pipeline.format(lost_frames.path, tmp_path))
    assert (tmp_path / "v").read_bytes() == lost_frames.frames(0, 31) + lost_frames.frames(32)
    for path in damaged_files:
        assert "damaged" in complaints(pipeline.format(path, tmp_path))
