#!/usr/bin/env python3
"""Turns other codecs' rate points, from CSV or JSON, into a result file that the other scripts read."""

import argparse
import math
import re
import unicodedata
from pathlib import Path
from typing import Any

from point_tables import Columns, read_rows, simplify
from rd_results import METRICS, InputError, Record, Results, add_output_arguments, load, names, run, warn

ABSENT = ("", "-", "n/a", "na", "nan", "null", "none", "#n/a")
FIELDS = ("codec", "dataset", "clip", "setting", "bpp", "kbps", *METRICS)


def parse_number(value: Any, field: str, decimal_comma: bool) -> float | None:
    text = str(value).strip()
    if text.lower() in ABSENT:
        return None
    if decimal_comma and isinstance(value, str):
        text = text.translate(str.maketrans(",.", ".,"))
    if "," in text:
        remedy = "remove thousands separators" + ("" if decimal_comma else ", or give --decimal-comma")
        raise InputError(f"{field} {value!r} is ambiguous; {remedy}")
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", text, re.IGNORECASE):
        raise InputError(f"{field} {value!r} is not a number")
    number = float(text)
    if "ssim" in field and not -1 <= number <= 1:
        raise InputError(f"{field} {value!r} is not between -1 and 1; give it plain, not in dB or percent")
    if not math.isfinite(number) or (field in ("bpp", "kbps") and number <= 0):
        raise InputError(f"{field} {value!r} is out of range")
    return number


def parse_name(value: Any, field: str) -> str:
    text = unicodedata.normalize("NFC", str("" if value is None else value))
    name = " ".join(re.sub(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f]", " ", text).split())
    if not name:
        raise InputError(f"names no {field}; fill it in, or give --{field}")
    return re.sub(r"(?i)\.(yuv|y4m|mp4|mkv|mov)$", "", name) if field == "clip" else name


def make_point(row: Record, arguments: argparse.Namespace, sizes: dict[str, Record]) -> Record:
    point: Record = {
        key: parse_name(getattr(arguments, key) or row.get(key), key) for key in ("codec", "clip")
    }
    point["setting"] = row.get("setting")
    for field in ("bpp", "kbps", *METRICS):
        point[field] = parse_number(row.get(field), field, arguments.decimal_comma)
    for family in ("psnr", "ssim", "ms_ssim"):
        y, u, v, combined = (point[f"{family}_{plane}"] for plane in ("y", "u", "v", "yuv"))
        if combined is None and None not in (y, u, v):
            point[f"{family}_yuv"] = (6 * y + u + v) / 8
    if all(point[metric] is None for metric in METRICS):
        raise InputError("has no metric; say which one a column holds, as in --column PSNR=psnr_y")
    clip = sizes.get(point["clip"], {})
    if "fps" in clip:
        kbps_per_bpp = clip["width"] * clip["height"] * clip["fps"] / 1000
        point["bpp"] = point["bpp"] or (point["kbps"] and point["kbps"] / kbps_per_bpp)
        point["kbps"] = point["kbps"] or (point["bpp"] and point["bpp"] * kbps_per_bpp)
    if point["bpp"] is None:
        raise InputError(
            "has no bpp" + ("; kbps needs the clip's size, from --sizes-from" if point["kbps"] else "")
        )
    return point


def import_file(
    path: Path, arguments: argparse.Namespace, sizes: dict[str, Record], results: Results
) -> None:
    rows = read_rows(path, Columns(dict(arguments.column)))
    if not rows:
        raise InputError("holds no points with a bpp or kbps")
    for where, row in rows:
        try:
            point = make_point({"codec": path.stem} | row, arguments, sizes)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        results.points.append(point)
        if point["codec"] not in names(results.codecs):
            results.codecs.append({"name": point["codec"], "version": f"imported from {path.name}"})
        if point["clip"] not in names(results.clips):
            dataset = {"dataset": str(row["dataset"])} if row.get("dataset") else {}
            results.clips.append({"name": point["clip"]} | dataset)


def warn_of_near_twins(records: list[Record], kind: str) -> None:
    """A name that is spelled in two ways splits a curve in two."""
    first: dict[str, str] = {}
    for name in names(records):
        if (other := first.setdefault(simplify(name), name)) != name:
            warn(f"{other!r} and {name!r} are taken as two {kind}")


def parse_rename(text: str) -> tuple[str, str]:
    theirs, _, ours = text.rpartition("=")
    if not theirs or ours not in FIELDS:
        raise argparse.ArgumentTypeError(f"expected NAME=FIELD, with one of {', '.join(FIELDS)}")
    return theirs, ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    add_output_arguments(parser)
    parser.add_argument("--codec", help="the codec of all points; default: what the file says, or its name")
    parser.add_argument("--clip", help="the clip of all points")
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        type=parse_rename,
        metavar="NAME=FIELD",
        help="what a column holds; may be repeated",
    )
    parser.add_argument("--decimal-comma", action="store_true", help="numbers are written like 35,2")
    parser.add_argument(
        "--sizes-from", type=Path, metavar="RESULTS", help="clip sizes, to turn kbps into bpp"
    )
    arguments = parser.parse_args()
    sizes = {clip["name"]: clip for clip in load(arguments.sizes_from).clips} if arguments.sizes_from else {}
    results = Results()
    for path in arguments.files:
        try:
            import_file(path, arguments, sizes, results)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    warn_of_near_twins(results.codecs, "codecs")
    warn_of_near_twins(results.clips, "clips")
    results.save(arguments.output, arguments.overwrite)


if __name__ == "__main__":
    run(main)
