#!/usr/bin/env python3
"""Plots each codec's mean BD-rate against its encoding and decoding time, to SVG, PDF or PNG."""

import argparse
import math
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from bd_table import default_anchor, make_table
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from plot_rd import METADATA, STYLE, line_style
from rd_results import METRICS, InputError, Results, add_curve_arguments, merge, run, select, warn

LEGEND_COLUMNS = 4


def relative_time(results: Results, codec: str, anchor: str, clips: list[str], key: str) -> float | None:
    """The geometric mean over the clips, as in JVET's reports, or None if a point has no speed."""
    ratios = []
    for clip in clips:
        own, base = ([point.get(key) or 0 for point in results.curve(name, clip)] for name in (codec, anchor))
        if not (own and base and all(own) and all(base)):
            return None
        ratios.append(geometric_mean(base) / geometric_mean(own))
    return geometric_mean(ratios)


def draw(results: Results, anchor: str, rates: dict[str, float], clips: list[str], metric: str) -> Figure:
    legend_inches = 0.12 + 0.2 * math.ceil(len(rates) / LEGEND_COLUMNS)
    figure = Figure(figsize=(7, 3 + legend_inches))
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 3 / (3 + legend_inches)))
    panels = figure.subplots(1, 2, sharey=True)
    first = 0 if next(iter(rates)).startswith("nvc") else 1
    for axes, verb, key in zip(panels, ("Encoding", "Decoding"), ("encode_fps", "decode_fps"), strict=True):
        for index, (codec, percent) in enumerate(rates.items(), first):
            time = relative_time(results, codec, anchor, clips, key)
            if time is None:
                warn(f"{codec}: has no {key} for some clip")
                continue
            # The space keeps matplotlib from hiding a name that starts with an underscore.
            axes.plot(time, percent, linestyle="", markersize=6, label=f" {codec}", **line_style(index))
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_xlabel(f"{verb} time, relative to {anchor}")
    panels[0].set_ylabel(f"BD-rate (%) on {METRICS[metric]}")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper center", ncols=LEGEND_COLUMNS, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_curve_arguments(parser)
    parser.add_argument("-o", "--output", action="append", required=True, type=Path, help="may be repeated")
    parser.add_argument("--anchor", metavar="NAME", help="default: the first x265")
    arguments = parser.parse_args()
    for path in arguments.output:
        if path.suffix.lower() not in METADATA:
            raise InputError(f"{path}: the name must end in .svg, .pdf or .png")
    results = merge(arguments.results)
    (anchor,) = select(results.codecs, [arguments.anchor or default_anchor(results)], "codec")
    codecs = select(results.codecs, arguments.codecs, "codec")
    clips = select(results.clips, arguments.clips, "clip")
    _, means = make_table(results, anchor, codecs, clips, arguments.metric)[-1]
    rates = {name: mean.percent for name, mean in zip(codecs, means, strict=True) if mean.percent is not None}
    if not rates:
        raise InputError(f"no codec has a BD-rate on {arguments.metric}")
    machines = {point.get("hardware") or "" for point in results.points if point["codec"] in {anchor, *rates}}
    if len({machine.split(" (")[0] for machine in machines - {""}}) > 1:
        warn("the times come from different hardware")
    with matplotlib.rc_context(STYLE):
        figure = draw(results, anchor, rates, clips, arguments.metric)
        for path in arguments.output:
            figure.savefig(path, dpi=200, metadata=METADATA[path.suffix.lower()])


if __name__ == "__main__":
    run(main)
