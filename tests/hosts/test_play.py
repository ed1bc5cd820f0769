import os
import re
import shutil

from conftest import ffmpeg, run

SILENT = ("--no-config", "--vo=null", "--ao=null")


def play(path, *words, **options):
    return run(shutil.which("nvc"), "play", path, "--threads", 1, *words, **options)


def pictures(path, folder, *words, **options):
    output = ("--no-audio", "--of=rawvideo", "--ovc=rawvideo", f"--o={folder}/v")
    play(path, *words, "--", "--no-config", *output, **options)
    return (folder / "v").read_bytes()


def test_mpv_gets_exact_pictures_and_sound(clip, tmp_path):
    assert pictures(clip.path, tmp_path, "--seek", 35) == clip.frames(35)
    play(clip.path, "--", *SILENT, "--ao=pcm", "--ao-pcm-waveheader=no", f"--ao-pcm-file={tmp_path}/a")
    assert (tmp_path / "a").read_bytes() == ffmpeg("-i", clip.source, "-vn", "-f", "s16le", "-")


def test_other_formats(other_format, tmp_path):
    assert pictures(other_format.path, tmp_path) == other_format.raw


def test_without_mpv_it_is_ffplay(clip, tmp_path):
    env = {**os.environ, "PATH": str(tmp_path), "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
    assert b"cannot find mpv or ffplay" in play(clip.path, env=env, status=(1,)).stderr
    (tmp_path / "ffplay").symlink_to(shutil.which("ffplay"))
    shown = ("-loglevel", "info", "-noframedrop", "-vf", "showinfo", "-af", "ashowinfo")
    log = play(clip.path, "--frames", 10, "--", *shown, env=env).stderr.decode()
    # The threads of picture and sound mix their lines, so this counts what one call logs for a picture.
    assert len(re.findall("fmt:yuv420p sar:", log)) == 10
    assert "color_space:bt709" in log and "_ashowinfo" in log


def test_the_player_may_quit_or_fail(clip):
    play(clip.path, "--", *SILENT, "--cache=no", "--frames=1")
    assert b"mpv failed" in play(clip.path, "--", "--no-such-option", status=(1,)).stderr


def test_damage_is_concealed_and_reported(lost_frames, tmp_path):
    assert pictures(lost_frames.path, tmp_path, status=(3,)) == lost_frames.raw
