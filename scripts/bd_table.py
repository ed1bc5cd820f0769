#!/usr/bin/env python3
"""Prints each codec's BD-rate against an anchor, per clip and averaged. Negative is a saving."""

import argparse
import csv
import re
import sys
from collections.abc import Sequence
from statistics import fmean

from rd_curves import BdRate, bd_rate, curve_points
from rd_results import InputError, Results, add_curve_arguments, merge, names, run, select, warn

Table = list[list[str]]

LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)
# An underscore inside a word is no markup.
MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def default_anchor(results: Results) -> str:
    for name in names(results.codecs):
        if name.startswith("x265"):
            return name
    raise InputError(f"give --anchor, one of {', '.join(names(results.codecs))}")


def mean(rates: Sequence[BdRate]) -> BdRate:
    figures = [rate.percent for rate in rates if rate.percent is not None]
    return BdRate(fmean(figures) if figures else None, "".join(rate.warning for rate in rates))


def make_table(
    results: Results, anchor: str, codecs: list[str], clips: list[str], metric: str
) -> list[tuple[str, list[BdRate]]]:
    """A row for each clip, for each dataset if there are several, and for the mean of all clips."""
    rows: dict[str, list[BdRate]] = {}
    for clip in clips:
        base = curve_points(results.curve(anchor, clip), metric)
        rows[clip] = [bd_rate(base, curve_points(results.curve(codec, clip), metric)) for codec in codecs]
        for codec, rate in zip(codecs, rows[clip], strict=True):
            if rate.warning:
                warn(f"{codec} on {clip}: {rate.warning}")
    groups: dict[str, list[str]] = {}
    for record in results.clips:
        if record["name"] in rows:
            groups.setdefault(f"mean of {record.get('dataset') or 'clips'}", []).append(record["name"])
    groups = (groups if len(groups) > 1 else {}) | {"mean": clips}
    means = [
        (label, [mean([rows[clip][column] for clip in members]) for column in range(len(codecs))])
        for label, members in groups.items()
    ]
    return [*rows.items(), *means]


def cell(rate: BdRate, style: str) -> str:
    if style == "csv":
        return "" if rate.percent is None else f"{rate.percent:.3f}"
    if rate.percent is None:
        return "n/a"
    mark = {"markdown": r"\*", "latex": "$^*$"}[style] if rate.warning else ""
    return (f"${rate.percent:+.1f}$" if style == "latex" else f"{rate.percent:+.1f}") + mark


def escape(text: str, style: str) -> str:
    if style == "csv":
        return "'" + text if text.lstrip().startswith(tuple("=+-@'")) else text
    if style == "markdown":
        return MARKDOWN_MARKUP.sub(r"\\\g<0>", text)
    return text.translate(LATEX_ESCAPES)


def print_markdown(table: Table) -> None:
    widths = [max(4, *map(len, column)) for column in zip(*table, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for label, *figures in [table[0], rule, *table[1:]]:
        print("|", " | ".join([label.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]), "|")


def print_latex(table: Table) -> None:
    heading, *body, total = (" & ".join(row) + r" \\" for row in table)
    start = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    print(
        start,
        r"\toprule",
        heading,
        r"\midrule",
        *body,
        r"\midrule",
        total,
        r"\bottomrule",
        r"\end{tabular}",
        sep="\n",
    )


def print_csv(table: Table) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(table)


PRINTERS = {"markdown": print_markdown, "latex": print_latex, "csv": print_csv}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_curve_arguments(parser)
    parser.add_argument("--anchor", metavar="NAME", help="default: the first x265")
    parser.add_argument("--format", choices=PRINTERS, default="markdown")
    arguments = parser.parse_args()
    results, style = merge(arguments.results), arguments.format
    (anchor,) = select(results.codecs, [arguments.anchor or default_anchor(results)], "codec")
    codecs = [codec for codec in select(results.codecs, arguments.codecs, "codec") if codec != anchor]
    if not codecs:
        raise InputError(f"there is no codec to compare with {anchor}")
    rows = make_table(
        results, anchor, codecs, select(results.clips, arguments.clips, "clip"), arguments.metric
    )
    heading = [escape(text, style) for text in (f"BD-rate (%) against {anchor}", *codecs)]
    body = [[escape(label, style), *(cell(rate, style) for rate in rates)] for label, rates in rows]
    PRINTERS[style]([heading, *body])


if __name__ == "__main__":
    run(main)
