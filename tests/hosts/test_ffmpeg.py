"""NVC_FFMPEG is the prefix of an FFmpeg with the plug-in. The one on the PATH lacks it, and makes the inputs."""

import json
import os
import re
from pathlib import Path

import pytest
from conftest import GOLDEN, decoded, ffmpeg, make_stream, run

PREFIX = Path(os.environ.get("NVC_FFMPEG", "/none"))
pytestmark = pytest.mark.skipif("NVC_FFMPEG" not in os.environ, reason="there is no FFmpeg with the plug-in")
FAST = ("-preset", "fast", "-threads", 1)


def ours(*words, **options):
    return run(PREFIX / "bin/ffmpeg", "-v", "error", "-y", *words, **options)


def pictures(path, *before, **options):
    output = ("-an", "-fps_mode", "passthrough", "-f", "rawvideo", "-")
    return ours("-noautorotate", "-threads", 1, *before, "-i", path, *output, **options).stdout


def sound(path, *before):
    return ours(*before, "-i", path, "-vn", "-f", "s16le", "-").stdout


def probe(path, *words):
    return json.loads(run(PREFIX / "bin/ffprobe", "-of", "json", *words, path).stdout)


def test_pictures_and_sound_are_exact_from_a_file_and_a_pipe(clip):
    assert pictures(clip.path) == pictures("pipe:0", input=clip.path.read_bytes()) == clip.raw
    assert sound(clip.path) == sound(clip.source)


@pytest.mark.parametrize("name", ["embedded", "odd_10bit", "v2_cut", "low_delay"])
def test_golden_streams_also_after_a_copy(name, tmp_path):
    ours("-i", GOLDEN / f"{name}.nvc", "-an", "-c", "copy", tmp_path / "copy.nvc")
    expected = decoded(GOLDEN / f"{name}.nvc", tmp_path)
    assert pictures(GOLDEN / f"{name}.nvc") == decoded(tmp_path / "copy.nvc", tmp_path) == expected


def test_other_formats(other_format, tmp_path):
    assert pictures(other_format.path) == other_format.raw
    ours("-i", other_format.path, "-lossless", 1, *FAST, tmp_path / "again.nvc")
    assert decoded(tmp_path / "again.nvc", tmp_path) == other_format.raw


def test_ffprobe(clip):
    about = probe(clip.path, "-show_format", "-show_streams", "-show_frames", "-select_streams", "v")
    expected = {"codec_name": "nvc", "width": 48, "pix_fmt": "yuv420p", "color_space": "bt709"}
    assert about["streams"][0].items() >= {**expected, "nb_frames": "50", "avg_frame_rate": "25/1"}.items()
    assert (about["format"]["duration"], about["format"]["tags"]["title"]) == ("2.000000", "Bars")
    assert [float(frame["pts_time"]) for frame in about["frames"]] == [index / 25 for index in range(50)]
    assert [index for index, frame in enumerate(about["frames"]) if frame["key_frame"]] == [0, 33]
    assert probe(clip.path, "-show_streams")["streams"][1]["tags"]["language"] == "fra"


def test_seeking(clip):
    assert pictures(clip.path, "-ss", 1.4) == clip.frames(35)
    assert pictures(clip.path, "-ss", 1.4, "-noaccurate_seek") == clip.frames(33)
    assert sound(clip.path, "-ss", 1.32) == sound(clip.source)[2 * 63360 :]


@pytest.mark.parametrize("container", ["mp4", "mkv"])
def test_packets_go_through_other_containers(clip, container, tmp_path):
    other, back = tmp_path / f"other.{container}", tmp_path / "back.nvc"
    assert ours("-i", clip.path, "-c", "copy", "-strict", "-2", other).stderr == b""
    assert {"mp4": b"nvc1", "mkv": b"V_NVC"}[container] in other.read_bytes()
    assert pictures(other) == clip.raw
    assert pictures(other, "-ss", 1.6) == clip.frames(40)
    assert ours("-i", other, "-c", "copy", back).stderr == b""
    run("nvc", "verify", back)
    assert (decoded(back, tmp_path), sound(back)) == (clip.raw, sound(clip.source))


def test_copies_may_be_cut_and_joined(clip, tmp_path):
    ours("-ss", 1.32, "-i", clip.path, "-c", "copy", tmp_path / "cut.nvc")
    assert decoded(tmp_path / "cut.nvc", tmp_path) == clip.frames(33)
    assert probe(tmp_path / "cut.nvc", "-show_streams")["streams"][0]["start_pts"] == 0
    (tmp_path / "list").write_text(f"file {clip.path}\n" * 2)
    ours("-f", "concat", "-safe", 0, "-i", tmp_path / "list", "-c", "copy", tmp_path / "joined.nvc")
    assert pictures(tmp_path / "joined.nvc", "-ss", 1.8) == clip.frames(45) + clip.raw


@pytest.mark.parametrize("name", ["a.nvc", "a.mp4"])
def test_the_encoder_gives_the_programs_pictures(clip, name, tmp_path):
    ours("-i", clip.source, "-an", "-c:v", "libnvc", *FAST, "-g", 33, "-pix_fmt", "nv12", tmp_path / name)
    assert pictures(tmp_path / name) == clip.raw


def test_the_encoders_options_and_upward_rows(clip, tmp_path):
    path, flip = tmp_path / "a.nvc", ("-i", clip.source, "-frames:v", 3, "-an", "-vf", "vflip")
    ours(*flip, *FAST, "-lossless", 1, "-bf", 0, path)
    assert decoded(path, tmp_path) == ffmpeg(*flip, "-f", "rawvideo", "-")
    assert [packet["pts"] for packet in probe(path, "-show_packets")["packets"]] == sorted(
        packet["pts"] for packet in probe(path, "-show_packets")["packets"]
    )
    assert b"not both" in ours(*flip, "-q:v", 60, "-b:v", "1M", path, status=(1, 234)).stderr


def test_full_range_input_is_not_scaled(clip, tmp_path):
    path, full = tmp_path / "a.nvc", ("-i", clip.source, "-frames:v", 1, "-an")
    ours(*full, "-vf", "format=yuvj420p", *FAST, "-lossless", 1, path)
    assert decoded(path, tmp_path) == ours(*full, "-pix_fmt", "yuvj420p", "-f", "rawvideo", "-").stdout
    assert probe(path, "-show_streams")["streams"][0]["color_range"] == "pc"


def test_rotation_subtitles_and_chapters_survive_a_copy(tmp_path):
    (tmp_path / "text.srt").write_text("1\n00:00:00,000 --> 00:00:00,100\nHello\n")
    (tmp_path / "meta").write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/25\nSTART=0\nEND=3\ntitle=One\n")
    inputs = ("-i", make_stream(tmp_path, 3).source, "-i", tmp_path / "text.srt", "-i", tmp_path / "meta")
    ffmpeg(*inputs, "-c:v", "mpeg4", "-c:s", "mov_text", tmp_path / "a.mov")
    ffmpeg(
        "-i",
        tmp_path / "a.mov",
        "-map",
        "0:v",
        "-map",
        "0:s",
        "-c",
        "copy",
        "-metadata:s:v",
        "rotate=90",
        tmp_path / "b.mov",
    )
    run("nvc", "encode", tmp_path / "b.mov", "-o", tmp_path / "a.nvc", "--preset", "fast")
    ours("-i", tmp_path / "a.nvc", "-map", 0, "-c", "copy", tmp_path / "b.nvc")
    about = probe(tmp_path / "b.nvc", "-show_streams", "-show_chapters")
    assert about["streams"][0]["side_data_list"][0]["rotation"] == 90
    assert about["chapters"][0]["tags"]["title"] == "One"
    run("nvc", "decode", tmp_path / "b.nvc", "-o", tmp_path / "back.mkv")
    assert b"Hello" in ffmpeg("-i", tmp_path / "back.mkv", "-f", "srt", "-")


def test_damage_is_concealed_or_an_error(lost_frames, damaged_files):
    assert pictures(lost_frames.path) == lost_frames.raw
    pictures(lost_frames.path, "-xerror", "-err_detect", "explode", status=(1, 183))
    for path in damaged_files:
        assert ours("-ss", 0.5, "-i", path, "-f", "framecrc", "-", status=(0, 1, 183)).stderr != b""


def test_ffplay_seeks_and_plays_with_sound(clip):
    screen = {**os.environ, "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
    shown = ("-noframedrop", "-vf", "showinfo", "-af", "ashowinfo")
    log = run(PREFIX / "bin/ffplay", "-autoexit", "-ss", 1.5, *shown, clip.path, env=screen).stderr.decode()
    assert re.findall(r"_showinfo.*pts_time:(\S+)", log) == [f"{index / 25:g}" for index in range(33, 50)]
    assert len(re.findall("_ashowinfo.*pts_time", log)) > 5


def test_mpv_seeks_and_plays_with_sound(clip, tmp_path):
    libraries = run("sh", "-c", 'ldd "$(command -v mpv)"').stdout.decode()
    if not (PREFIX / "lib" / re.search(r"libavcodec\.so\.\d+", libraries)[0]).exists():
        pytest.skip("this system's mpv needs another version of FFmpeg")
    mpv = ("mpv", "--no-config", "--start=1.4", "--hr-seek=yes", clip.path)
    own = {**os.environ, "LD_LIBRARY_PATH": str(PREFIX / "lib")}
    run(*mpv, "--no-audio", "--of=rawvideo", "--ovc=rawvideo", f"--o={tmp_path}/v.yuv", env=own)
    assert (tmp_path / "v.yuv").read_bytes() == clip.frames(35)
    run(*mpv, "--vo=null", "--ao=pcm", "--ao-pcm-waveheader=no", f"--ao-pcm-file={tmp_path}/a.pcm", env=own)
    assert (tmp_path / "a.pcm").read_bytes() == sound(clip.source)[2 * 67200 :]
