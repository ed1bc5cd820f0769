"""Finds rate points in CSV and JSON files as people keep them. A row maps our field names to raw values."""

import codecs
import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rd_results import METRICS, InputError, Record

# Where a row is, for messages, and its values.
Row = tuple[str, Record]


def simplify(name: str) -> str:
    """'PSNR-Y (dB)' and 'psnr_y' are one column. Similarities in decibels are not the plain ones."""
    name = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())
    return name.removesuffix("db") if "psnr" in name else name


def _field_names() -> dict[str, str]:
    fields = {name: name for name in ("codec", "dataset", "clip", "setting", "bpp", "kbps")}
    fields |= dict.fromkeys(("sequence", "seq", "video"), "clip")
    fields |= dict.fromkeys(("encoder", "method"), "codec")
    fields |= dict.fromkeys(("qp", "crf", "quality", "rateidx"), "setting")
    fields |= dict.fromkeys(("kbs", "bitratekbps", "ratekbps"), "kbps")
    fields |= {"dsname": "dataset", "bitsperpixel": "bpp", "ratebpp": "bpp"}
    for metric in METRICS:
        family, _, plane = metric.rpartition("_")
        fields[simplify(metric)] = fields[simplify(plane + family)] = metric
    # DCVC's figures without a plane are left out: they are on RGB if that is what it coded.
    fields["aveallframebpp"] = "bpp"
    for family in ("psnr", "ms_ssim"):
        fields |= {simplify(f"ave_all_frame_{family}_{plane}"): f"{family}_{plane}" for plane in "yuv"}
    return fields


class Columns:
    def __init__(self, renames: dict[str, str]) -> None:
        self.fields = _field_names() | {simplify(theirs): ours for theirs, ours in renames.items()}

    def field(self, name: str) -> str | None:
        return self.fields.get(simplify(name))

    def translate(self, pairs: list[tuple[str, Any]], where: str) -> Record:
        row: Record = {}
        for name, value in pairs:
            field = self.field(name)
            if field in row and field != "setting":
                raise InputError(f"{where}: two columns give {field}")
            if field:
                row.setdefault(field, value)
        return row

    def has_rate(self, names: list[str]) -> bool:
        return any(self.field(name) in ("bpp", "kbps") for name in names)


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _read_csv(text: str, columns: Columns) -> Iterator[Row]:
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        header = next((cells for cells in reader if len(cells) > 1 and columns.has_rate(cells)), None)
        if header is None:
            continue
        for cells in reader:
            where = f"line {reader.line_num}"
            if (
                cells == header
                or not "".join(cells).strip()
                or (len(cells) == 1 and cells[0].startswith("#"))
            ):
                continue
            if "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"{where}: has more cells than the header; quote values that hold a {delimiter!r}"
                )
            # Undoes the apostrophe that keeps a spreadsheet from running a name as a formula.
            values = (re.sub(r"^'(?=\s*[=+\-@'])", "", cell).strip() for cell in cells)
            yield where, columns.translate(list(zip(header, values, strict=False)), where)
        return
    raise InputError("no header row names a column bpp or kbps; rename one with --column")


def _split_planes(node: Record) -> Record:
    """A "psnr" that is a list of triples holds Y, U and V."""
    psnr = node.get("psnr")
    if not isinstance(psnr, list) or not all(
        isinstance(planes, list) and len(planes) == 3 for planes in psnr
    ):
        return node
    return node | {f"psnr_{plane}": [planes[i] for planes in psnr] for i, plane in enumerate("yuv")}


def _find(node: Any, keys: tuple[str, ...], columns: Columns) -> Iterator[Row]:
    where = "/".join(keys) or "top level"
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from ((f"{place}, item {index + 1}", row) for place, row in _find(item, keys, columns))
    elif isinstance(node, dict) and columns.has_rate(list(node)):
        row = columns.translate(list(_split_planes(node).items()), where)
        if "ave_all_frame_bpp" in node:
            # DCVC nests dataset, sequence and rate point, and writes 0 for what it has not measured.
            named = dict(zip(("setting", "clip", "dataset"), reversed(keys), strict=False))
            yield where, named | {key: value for key, value in row.items() if value != 0 or key == "setting"}
            return
        named = dict(
            zip(
                ("clip", "codec"),
                (key for key in reversed(keys) if key not in ("points", "results")),
                strict=False,
            )
        )
        lists = {key: value for key, value in row.items() if isinstance(value, list)}
        if len({len(values) for values in lists.values()}) > 1:
            raise InputError(f"{where}: its lists differ in length")
        for values in zip(*lists.values(), strict=True) if lists else [()]:
            yield where, named | row | dict(zip(lists, values, strict=True))
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _find(child, (*keys, key), columns)


def read_rows(path: Path, columns: Columns) -> list[Row]:
    text = _decode(path.read_bytes())
    try:
        if path.suffix.lower() == ".json" or text.lstrip().startswith(("{", "[")):
            return list(_find(json.loads(text), (), columns))
        return list(_read_csv(text, columns))
    except (ValueError, csv.Error, RecursionError) as error:
        raise InputError(f"cannot be parsed: {error}") from None
