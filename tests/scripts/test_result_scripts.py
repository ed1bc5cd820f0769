"""The scripts that merge, import, tabulate and plot results."""

import contextlib
import importlib
import io
import json
import re
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))

from rd_curves import CurvePoint, bd_rate, curve_points
from rd_results import InputError, Results, load

ANCHOR = [(100, 30), (200, 33.1), (400, 35.9), (800, 38.2)]
BETTER = [(760, 38.9), (90, 30.4), (350, 36.1), (170, 33.2)]
HOSTILE = '=1,"<b>|$x_{$ é'


def rate(anchor, test):
    return bd_rate([CurvePoint(*p) for p in anchor], [CurvePoint(*p) for p in test])


class BdRateTest(unittest.TestCase):
    def test_agrees_with_the_bjontegaard_package(self):
        self.assertAlmostEqual(rate(ANCHOR, BETTER).percent, -17.612623871862134, 9)
        narrow = rate(
            [(0.01, 27), (0.022, 30.5), (0.05, 33), (0.11, 36.8), (0.3, 41)],
            [(0.02, 31), (0.03, 33.5), (0.09, 36.4), (0.1, 38.9)],
        )
        self.assertAlmostEqual(narrow.percent, -32.15950346929857, 9)
        self.assertEqual(narrow.warning, "the curves share only 56% of their range")

    def test_doubtful_curves(self):
        self.assertEqual(rate(ANCHOR, [(r, q + 9) for r, q in ANCHOR]), (None, "the curves do not overlap"))
        self.assertEqual(
            rate(ANCHOR, [*ANCHOR[:3], (500, 35.9)]), (None, "a curve has fewer than four points")
        )
        self.assertEqual(rate(ANCHOR, [*ANCHOR, (150, 34)]).warning, "a curve is not monotonic")

    def test_similarities_become_decibels(self):
        points = [{"bpp": 1, "ssim_y": 0.99}, {"bpp": 2, "ssim_y": 1}, {"bpp": 3, "ssim_y": None}]
        self.assertEqual([round(p.quality, 6) for p in curve_points(points, "ssim_y")], [20, 99.9])


class ScriptTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.out = self.folder / "out.json"

    def run_script(self, name, *arguments):
        stdout, self.stderr = io.StringIO(), io.StringIO()
        with (
            mock.patch("sys.argv", [name, *map(str, arguments)]),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(self.stderr),
        ):
            importlib.import_module(name).main()
        return stdout.getvalue()

    def results(self, codec, curve, clip="a", **identity):
        path = self.folder / f"{len(list(self.folder.iterdir()))}.json"
        points = [{"codec": codec, "clip": clip, "bpp": r / 1000, "psnr_yuv": q} for r, q in curve]
        Results(codecs=[{"name": codec}], clips=[{"name": clip, **identity}], points=points).save(path, False)
        return path

    def imported(self, name, content, *arguments):
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        self.run_script("import_points", self.folder / name, "-o", self.out, "-y", *arguments)
        return [(p["codec"], p["clip"], p["bpp"], p["psnr_yuv"]) for p in load(self.out).points]

    def test_merge_replaces_whole_curves(self):
        files = [self.results("nvc", ANCHOR), self.results("x265", ANCHOR), self.results("nvc", BETTER[:2])]
        self.run_script("merge_results", *files, "-o", self.out)
        self.assertEqual([p["bpp"] for p in load(self.out).curve("nvc", "a")], [0.76, 0.09])
        self.assertEqual(len(load(self.out).points), 6)
        self.assertIn("replaces 4 earlier points", self.stderr.getvalue())
        with self.assertRaisesRegex(InputError, "give -y"):
            self.run_script("merge_results", *files, "-o", self.out)

    def test_merge_refuses_different_frames_under_one_name(self):
        files = [self.results("nvc", ANCHOR, frames=33), self.results("x265", ANCHOR, frames=96)]
        with self.assertRaisesRegex(InputError, "frames 96 here, but 33 before"):
            self.run_script("merge_results", *files, "-o", self.out)

    def test_table_averages_clips_and_datasets(self):
        files = [self.results("x265-medium", ANCHOR, clip, dataset=clip.upper()) for clip in "abc"]
        files += [self.results("nvc", BETTER, "a"), self.results("nvc", [(r / 2, q) for r, q in ANCHOR], "b")]
        rows = self.run_script("bd_table", *files, "--format", "csv").splitlines()
        self.assertEqual(rows[1:5], ["a,-17.613", "b,-50.000", "c,", "mean of A,-17.613"])
        self.assertEqual(rows[-1], "mean,-33.806")
        self.assertRegex(self.run_script("bd_table", *files), r"\| mean +\| +-33.8\\\* \|")

    def test_names_stay_text_in_tables(self):
        files = [self.results("x265", ANCHOR, HOSTILE), self.results("nvc", BETTER, HOSTILE)]
        for style, expected in {
            "csv": '"\'=1,""<b>|$x_{$ é",',
            "markdown": r'=1,"\<b\>\|\$x\_{\$ é',
            "latex": r'=1,"\textless{}b\textgreater{}\textbar{}\$x\_\{\$ é & $-17.6$',
        }.items():
            self.assertIn(expected, self.run_script("bd_table", *files, "--format", style))

    def test_plots_are_written_and_repeatable(self):
        files = [self.results("x265", ANCHOR, HOSTILE), self.results("_mine", BETTER, HOSTILE)]
        svg, again, pdf, png = (self.folder / name for name in ("a.svg", "b.svg", "a.pdf", "a.png"))
        self.run_script("plot_rd", *files, "-o", svg, "-o", pdf, "-o", png)
        with mock.patch.dict("plot_rd.STYLE", {"svg.fonttype": "none"}):
            self.run_script("plot_rd", *files, "-o", again)
        self.assertLessEqual({HOSTILE, " _mine"}, set(ElementTree.parse(again).getroot().itertext()))
        self.run_script("plot_rd", *files, "-o", again)
        self.assertEqual(svg.read_bytes(), again.read_bytes())
        self.assertEqual((pdf.read_bytes()[:4], png.read_bytes()[1:4]), (b"%PDF", b"PNG"))
        with self.assertRaisesRegex(InputError, "no point has both vmaf"):
            self.run_script("plot_rd", *files, "-o", svg, "--metric", "vmaf")

    def test_speed_is_plotted_relative_to_the_anchor(self):
        results = load(self.results("x265", ANCHOR))
        results.codecs.append({"name": "nvc"})
        results.points += load(self.results("nvc", BETTER)).points
        for point in results.points:
            point["encode_fps"] = point["decode_fps"] = 40 if point["codec"] == "x265" else 10
        results.save(self.out, False)
        self.run_script("plot_speed", self.out, "-o", self.folder / "a.png")
        self.assertEqual((self.folder / "a.png").read_bytes()[1:4], b"PNG")
        relative_time = importlib.import_module("plot_speed").relative_time
        self.assertAlmostEqual(relative_time(results, "nvc", "x265", ["a"], "encode_fps"), 4)

    def test_imports_csv_as_spreadsheets_save_it(self):
        text = "My results\r\n\r\nSequence;QP;BPP;Y-PSNR (dB);U-PSNR;V-PSNR\r\n'=é.yuv;22;0,5;30;38;38\r\n;;;;;\r\n"
        for encoding in ("utf-8-sig", "utf-16", "cp1252"):
            points = self.imported("vtm.csv", text.encode(encoding), "--decimal-comma")
            self.assertEqual(points, [("vtm", "=é", 0.5, 32)])

    def test_imports_json_layouts(self):
        dcvc = {"ave_all_frame_bpp": 0.5, "ave_all_frame_msssim_y": 0}
        dcvc |= {f"ave_all_frame_psnr_{plane}": psnr for plane, psnr in zip("yuv", (30, 38, 38), strict=True)}
        for layout in (
            [{"codec": "c", "clip": "a", "bpp": 0.5, "psnr_yuv": 32}],
            {"c": {"a": {"bpp": [0.5], "psnr": [[30, 38, 38]]}}},
            {"c": {"a": [{"bpp": "0.5", "PSNR-YUV": 32}]}},
            {"UVG": {"a.yuv": {"000": dcvc}}},
        ):
            self.assertEqual(self.imported("c.json", json.dumps(layout)), [("c", "a", 0.5, 32)])
        self.assertIsNone(load(self.out).points[0]["ms_ssim_y"])
        self.assertEqual(load(self.out).clips, [{"name": "a", "dataset": "UVG"}])

    def test_import_converts_kbps_with_known_sizes(self):
        sizes = self.results("nvc", ANCHOR, width=100, height=40, fps=25)
        arguments = ("--sizes-from", sizes, "--clip", "a", "--column", "PSNR=psnr_yuv")
        self.assertEqual(self.imported("c.csv", "kb/s,PSNR\n50,32\n", *arguments), [("c", "a", 0.5, 32)])

    def test_import_joins_equal_names_and_warns_of_similar_ones(self):
        text = "codec,clip,bpp,psnr_yuv\nVTM,\u00e9.mp4,1,30\nvtm,e\u0301\0,2,33\n"
        self.assertEqual([point[1] for point in self.imported("c.csv", text)], ["\u00e9", "\u00e9"])
        self.assertEqual(self.stderr.getvalue(), "warning: 'VTM' and 'vtm' are taken as two codecs\n")

    def test_import_does_not_guess(self):
        for content, message in {
            "clip;bpp;psnr_y\na;0,5;30": "line 2: bpp '0,5' is ambiguous",
            "clip,bpp,psnr_y\na,0,5,30": "line 2: has more cells",
            "clip,bpp,psnr\na,0.5,30": "--column PSNR=psnr_y",
            "clip,bpp,ssim_y\na,0.5,18.2": "not in dB",
            "clip,bpp,psnr_y\na,0,30": "out of range",
            "clip,kbps,psnr_y\na,500,30": "--sizes-from",
            "bpp,psnr_y\n0.5,30": "--clip",
            "a,b\n1,2": "no header row",
            '{"a": {"bpp": [1, 2], "psnr_y": [30]}}': "differ in length",
        }.items():
            with self.assertRaisesRegex(InputError, re.escape(message)):
                self.imported("bad.csv", content)
        self.assertFalse(self.out.exists())


if __name__ == "__main__":
    unittest.main()
