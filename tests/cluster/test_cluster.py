"""The cluster script, on local Dask clusters. It needs build/nvc, and the packages in scripts/requirements.txt."""

import json
import math
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from distributed import LocalCluster

ROOT = Path(__file__).resolve().parents[2]
NVC = str(ROOT / "build" / "nvc")

# The first time that it is asked for the second segment, it kills the worker that started it. The first time
# for the third, it just fails.
UNLUCKY_NVC = f"""#!/bin/sh
case "$*" in *--seek=4*) mkdir "$0.struck" 2>/dev/null && kill -KILL $PPID && exit 1 ;; esac
case "$*" in *--seek=8*) mkdir "$0.failed" 2>/dev/null && exit 1 ;; esac
exec '{NVC}' "$@"
"""


class ClusterTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.make_clip("a.y4m", 10)

    def make_clip(self, name, frames, cuts=()):
        def picture(time):
            scene = sum(time >= cut for cut in cuts)
            pitch, level = (0.9, 60) if scene % 2 else (0.3, 170)
            luma = (
                level + 50 * math.sin((x + time) * pitch) * math.cos(y * pitch)
                for y in range(16)
                for x in range(32)
            )
            return bytes(map(int, luma)) + bytes([128] * 256)

        data = b"YUV4MPEG2 W32 H16 F25:1\n" + b"".join(b"FRAME\n" + picture(time) for time in range(frames))
        (self.folder / name).write_bytes(data)

    def call(self, *command, status=0):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, timeout=300, check=False)
        self.assertEqual(done.returncode, status, done.stderr.decode())
        return done

    def cluster(self, line, *more, nvc=NVC, status=0):
        command, *words = line.split()
        script = ROOT / "scripts" / "nvc_cluster.py"
        return self.call(sys.executable, "-B", script, command, "--nvc", nvc, *more, *words, status=status)

    def assert_as_on_one_machine(self, clip, stream):
        self.call(NVC, "encode", clip, "-o", "alone.nvc", "-q", "60", "--keyframe-every", "4")
        alone, joined = (self.call(NVC, "decode", name, "-o", "-").stdout for name in ("alone.nvc", stream))
        self.assertEqual(alone, joined)

    def test_encode_survives_a_killed_worker_and_a_failed_task(self):
        self.make_clip("a.y4m", 14, cuts=(2, 7))
        unlucky = self.folder / "unlucky"
        unlucky.write_text(UNLUCKY_NVC)
        unlucky.chmod(0o755)
        self.cluster("encode a.y4m -o a.nvc --segment 4 -- -q 60", nvc=unlucky)
        self.assertTrue(
            (self.folder / "unlucky.struck").exists() and (self.folder / "unlucky.failed").exists()
        )
        self.assert_as_on_one_machine("a.y4m", "a.nvc")
        info = json.loads(self.call(NVC, "info", "--json", "a.nvc").stdout)
        self.assertEqual(info["keyframe_numbers"], [0, 2, 4, 7, 8, 12])

    def test_encode_on_a_running_scheduler_ends_with_a_full_segment(self):
        self.make_clip("b.y4m", 8)
        with LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster:
            self.cluster(
                "encode b.y4m -o b.nvc --segment 4 -- -q 60", "--scheduler", cluster.scheduler_address
            )
        self.assert_as_on_one_machine("b.y4m", "b.nvc")

    def test_eval_keeps_the_clips_that_work_and_those_of_one_name_apart(self):
        (self.folder / "b").mkdir()
        self.make_clip("b/a.y4m", 3)
        line = "eval a.y4m no.y4m b/a.y4m -o r.json -- -q 30,60 --anchors none --metrics psnr"
        self.assertIn(b"no.y4m", self.cluster(line, status=1).stderr)
        points = json.loads((self.folder / "r.json").read_text())["points"]
        self.assertEqual([point["clip"] for point in points], ["a", "a", "a (2)", "a (2)"])

    def test_failures_are_named_and_leave_nothing(self):
        for line, words in (
            ("encode a.y4m -o a.y4m -y", b"is an input"),
            ("encode b.y4m -o a.y4m -y -- --model a.y4m", b"is an input"),
            ("encode a.y4m -o a.nvc -- --seek=3", b"--seek"),
            ("encode a.y4m -o a.nvc --workers 1 -- -q 101", b"--quality"),
        ):
            self.assertIn(words, self.cluster(line, status=1).stderr)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["a.y4m"])


if __name__ == "__main__":
    unittest.main()
