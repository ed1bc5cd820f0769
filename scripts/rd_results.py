"""Reading, merging and writing result files in the layout of `nvc eval`'s results.json."""

import argparse
import json
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

Record = dict[str, Any]

FORMAT = "nvc-results"
VERSION = 1
METRICS = {
    f"{key}_{plane.lower()}": f"{label} {plane}"
    for key, label in (("psnr", "PSNR"), ("ssim", "SSIM"), ("ms_ssim", "MS-SSIM"))
    for plane in ("Y", "U", "V", "YUV")
} | {"vmaf": "VMAF", "vmaf_neg": "VMAF NEG"}
# Curves can be compared only where these agree. Imported points may leave them unknown.
CLIP_IDENTITY = ("width", "height", "bit_depth", "frames", "xxh128")


class InputError(Exception):
    """What is wrong with the user's input, in one line."""


@dataclass
class Results:
    commands: list[str] = field(default_factory=list)
    methods: Record = field(default_factory=dict)
    codecs: list[Record] = field(default_factory=list)
    clips: list[Record] = field(default_factory=list)
    points: list[Record] = field(default_factory=list)
    failures: list[Record] = field(default_factory=list)

    def curve(self, codec: str, clip: str) -> list[Record]:
        return [point for point in self.points if (point["codec"], point["clip"]) == (codec, clip)]

    def save(self, path: Path, overwrite: bool) -> None:
        if path.exists() and not overwrite:
            raise InputError(f"{path}: exists; give -y to replace it")
        document = {"format": FORMAT, "version": VERSION, **asdict(self)}
        text = json.dumps(document, indent=1, ensure_ascii=False) + "\n"
        if path.is_symlink() or (path.exists() and not path.is_file()):
            path.write_text(text, encoding="utf-8")  # /dev/stdout and its like must not be replaced
            return
        temporary = path.with_name(f".{path.name}.part")
        try:
            temporary.write_text(text, encoding="utf-8")
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def names(records: Iterable[Record]) -> list[str]:
    return [record["name"] for record in records]


def select(records: list[Record], wanted: Sequence[str] | None, kind: str) -> list[str]:
    """The wanted names, each checked, or else all."""
    known = names(records)
    for name in wanted or ():
        if name not in known:
            raise InputError(f"there is no {kind} {name!r}; the results have {', '.join(known)}")
    return list(wanted or known)


def load(path: Path) -> Results:
    try:
        # File names from macOS have their accents as separate characters.
        document = json.loads(unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise InputError(f"{path}: not JSON: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path}: not a result file of nvc eval; convert it with import_points.py")
    if document.get("version") != VERSION:
        raise InputError(f"{path}: has version {document.get('version')}, and this script reads {VERSION}")
    try:
        results = Results(**{key: document[key] for key in asdict(Results())})
        codecs, clips = names(results.codecs), names(results.clips)
        if all(p["codec"] in codecs and p["clip"] in clips and p["bpp"] > 0 for p in results.points):
            return results
    except (KeyError, TypeError):
        pass
    raise InputError(f"{path}: is damaged: a list, or a point's codec, clip or bpp, is missing")


def _merge_clip(clips: list[Record], clip: Record, path: Path) -> None:
    known = next((other for other in clips if other["name"] == clip["name"]), None)
    if known is None:
        clips.append(clip)
        return
    for key in CLIP_IDENTITY:
        if key in known and key in clip and known[key] != clip[key]:
            raise InputError(f"{path}: {clip['name']} has {key} {clip[key]} here, but {known[key]} before")
    if len({known.get("keyint"), clip.get("keyint")} - {None}) > 1:
        warn(f"{path}: {clip['name']} has keyint {clip['keyint']} here, but {known['keyint']} before")
    known.update(clip | known)


def merge(paths: Sequence[Path]) -> Results:
    """Where two files have a curve of one codec on one clip, the later one's replaces the earlier."""
    merged = Results()
    for path in paths:
        results = load(path)
        for clip in results.clips:
            _merge_clip(merged.clips, clip, path)
        curves = {(point["codec"], point["clip"]) for point in results.points}
        kept = [point for point in merged.points if (point["codec"], point["clip"]) not in curves]
        if len(kept) < len(merged.points):
            warn(f"{path}: replaces {len(merged.points) - len(kept)} earlier points")
        merged.points = kept + results.points
        codecs = {codec["name"]: codec for codec in merged.codecs}
        for codec in results.codecs:
            earlier = codecs.get(codec["name"], codec).get("version")
            if earlier != codec.get("version") and any(point["codec"] == codec["name"] for point in kept):
                warn(f"{path}: mixes two versions of {codec['name']}")
                codec["version"] = f"{earlier}; {codec.get('version')}"
            codecs[codec["name"]] = codec
        merged.codecs = list(codecs.values())
        merged.commands += results.commands
        merged.failures += results.failures
        for family, text in results.methods.items():
            if merged.methods.get(family, "unavailable").startswith(("unavailable", "not asked")):
                merged.methods[family] = text
    return merged


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, type=Path, help="the result file to write")
    parser.add_argument("-y", "--overwrite", action="store_true", help="replace it if it exists")


def add_curve_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", type=Path, help="result files, which are merged")
    parser.add_argument(
        "--metric", choices=METRICS, default="psnr_yuv", metavar="KEY", help=", ".join(METRICS)
    )
    parser.add_argument("--codecs", nargs="+", metavar="NAME", help="these only, in this order")
    parser.add_argument("--clips", nargs="+", metavar="NAME", help="these only, in this order")


def warn(line: str) -> None:
    print(f"warning: {line}", file=sys.stderr)


def run(main: Callable[[], None]) -> None:
    """Runs a script, turning bad input into one line and status 1."""
    try:
        main()
    except (InputError, OSError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
