#!/usr/bin/env python3
"""Plots rate-distortion curves, a panel for each clip, to SVG, PDF or PNG."""

import argparse
import math
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter
from rd_curves import CurvePoint, curve_points
from rd_results import METRICS, InputError, add_curve_arguments, merge, run, select

Curves = dict[str, list[CurvePoint]]

# The report's colours and markers: they stay apart for colour-blind readers and in grey.
COLORS = ("#d55e00", "#7f7f7f", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = "os^Dv"
RATE_LABELS = {"bpp": "Rate (bits per pixel)", "kbps": "Rate (kb/s)"}
# Without dates, and with fixed element ids, the same results give the same file.
METADATA: dict[str, dict[str, Any]] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}, ".png": {}}
STYLE: dict[Any, Any] = {
    "svg.hashsalt": "nvc",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,  # a $ in a name is text
    "savefig.facecolor": "white",  # opaque, so that it can be read on a dark page
    "savefig.transparent": False,
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e3e6ea",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.fontsize": 9,
}


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLORS[index % len(COLORS)], "marker": MARKERS[index % len(MARKERS)]}


def draw_panel(axes: Axes, curves: Curves, styles: dict[str, int], linear: bool) -> None:
    for codec, curve in reversed(curves.items()):  # the first codec ends up on top
        axes.plot([p.rate for p in curve], [p.quality for p in curve], **line_style(styles[codec]))
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    if not linear:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())


def draw(panels: dict[str, Curves], codecs: list[str], arguments: argparse.Namespace) -> Figure:
    columns = min(len(panels), arguments.columns or math.ceil(math.sqrt(len(panels))))
    rows = math.ceil(len(panels) / columns)
    legend_columns = min(len(codecs), 2 * columns)
    legend_inches = 0.12 + 0.2 * math.ceil(len(codecs) / legend_columns)
    height = 2.5 * rows + legend_inches
    figure = Figure(figsize=(3.5 * columns, height))
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - legend_inches / height), w_pad=0.1, h_pad=0.08)
    first = 0 if codecs[0].startswith("nvc") else 1
    styles = {codec: index for index, codec in enumerate(codecs, first)}
    for index, (clip, curves) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, index + 1, title=clip)
        draw_panel(axes, curves, styles, arguments.linear)
        if index + columns >= len(panels):
            axes.set_xlabel(RATE_LABELS[arguments.rate])
        if index % columns == 0:
            axes.set_ylabel(METRICS[arguments.metric] + ("" if "vmaf" in arguments.metric else " (dB)"))
    handles = [Line2D([], [], **line_style(styles[codec])) for codec in codecs]
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    labels = [f" {codec}" for codec in codecs]
    figure.legend(handles, labels, loc="upper center", ncols=legend_columns, frameon=False, handletextpad=0.3)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_curve_arguments(parser)
    parser.add_argument("-o", "--output", action="append", required=True, type=Path, help="may be repeated")
    parser.add_argument("--rate", choices=RATE_LABELS, default="bpp")
    parser.add_argument("--linear", action="store_true", help="a linear rate axis, not a logarithmic one")
    parser.add_argument("--columns", type=int, choices=range(1, 13), metavar="N", help="panels in a row")
    arguments = parser.parse_args()
    for path in arguments.output:
        if path.suffix.lower() not in METADATA:
            raise InputError(f"{path}: the name must end in .svg, .pdf or .png")
    results = merge(arguments.results)
    codecs = select(results.codecs, arguments.codecs, "codec")
    panels: dict[str, Curves] = {}
    for clip in select(results.clips, arguments.clips, "clip"):
        for codec in codecs:
            if curve := curve_points(results.curve(codec, clip), arguments.metric, arguments.rate):
                panels.setdefault(clip, {})[codec] = curve
    if not panels:
        raise InputError(f"no point has both {arguments.metric} and {arguments.rate}")
    drawn = [codec for codec in codecs if any(codec in curves for curves in panels.values())]
    with matplotlib.rc_context(STYLE):
        figure = draw(panels, drawn, arguments)
        for path in arguments.output:
            figure.savefig(path, dpi=200, metadata=METADATA[path.suffix.lower()])


if __name__ == "__main__":
    run(main)
