"""Pixel formats, and what describes a video."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, TypeVar

from . import _native

DimensionOrder = Literal["NCHW", "NHWC"]
T = TypeVar("T")

# NVC_PIXELS_* of nvc.h. Packed ones are by channels and bytes of a sample, and planar ones by the latter.
PLANES = 0
PACKED_RGB = {(3, 1): 3, (4, 1): 4, (3, 2): 5, (4, 2): 6}
PLANAR_RGB = {1: 7, 2: 8}

# FFmpeg's names, with NVC_CHROMA_*, alpha and bit depth.
PIXEL_FORMATS = {
    name.format("a" * alpha) + (str(depth) if depth > 8 else ""): (chroma, alpha, depth)
    for chroma, name in enumerate(("yuv{}420p", "yuv{}422p", "yuv{}444p", "gray{}", "gbr{}p"))
    for alpha in (0, 1)
    for depth in (8, 10, 12, 16)
    if depth < 16 or not name.startswith("yuv")
}
COLOR_RANGES = (None, "limited", "full")


@dataclass(frozen=True)
class VideoMetadata:
    width: int
    height: int
    num_frames: int
    average_fps: float
    begin_stream_seconds: float
    end_stream_seconds: float
    duration_seconds: float
    pixel_format: str
    bit_depth: int
    pixel_aspect_ratio: Fraction | None
    color_range: str | None
    color_space: int
    """This and the next two are code points of ITU-T H.273, where 2 means unspecified."""
    color_primaries: int
    color_transfer: int
    rotation: int
    """In degrees clockwise, after any mirroring. Frames are given as they are stored."""
    mirrored: bool
    tags: dict[str, str]


def one_of(name: str, value: T, choices: tuple[T, ...]) -> T:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def pixel_format_of(format: _native.Format) -> str:
    layout = (format.chroma, format.has_alpha, format.bit_depth)
    return next(name for name, other in PIXEL_FORMATS.items() if other == layout)


def sample_bytes_of(format: _native.Format) -> int:
    return 1 if format.bit_depth == 8 else 2


def plane_shapes(format: _native.Format) -> dict[int, tuple[int, int]]:
    """By the planes' numbers in the C API."""
    sizes = enumerate(zip(*format.planes(), strict=True))
    return {plane: (rows, row_bytes // sample_bytes_of(format)) for plane, (rows, row_bytes) in sizes if rows}
