"""A caller's arrays, as the frames of the C API."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import _formats, _native
from ._arrays import Strided


@dataclass(frozen=True)
class Input:
    pixels: int
    channels: int
    planes: Sequence[Strided]  # each with the axes frame, row and column
    has_rows: bool  # whether the samples lie as `pixels` says

    @property
    def count(self) -> int:
        return self.planes[0].shape[0]

    @property
    def height(self) -> int:
        return self.planes[0].shape[1]

    @property
    def width(self) -> int:
        return self.planes[0].shape[2]

    @property
    def card(self) -> int | None:
        return self.planes[0].card

    @property
    def is_rgb(self) -> bool:
        return self.pixels != _formats.PLANES

    def default_format(self, lossless: bool) -> str:
        alpha = "a" * (self.channels % 2 == 0)
        is_deep = self.planes[0].sample_bytes == 2
        if not self.is_rgb and is_deep:
            raise ValueError("planes of uint16 need a pixel_format, which says how many bits they have")
        if self.is_rgb and lossless:
            return f"gbr{alpha}p" + "16" * is_deep
        return (f"yuv{alpha}420p" if self.channels > 2 else f"gray{alpha}") + "10" * is_deep

    def check_fits(self, format: _native.Format, lossless: bool) -> None:
        name = _formats.pixel_format_of(format)
        if self.is_rgb:
            expected = [(format.height, format.width)] * len(self.planes)
            if format.has_alpha and self.channels == 3:
                raise ValueError(f"{name} needs RGBA")
            if lossless and name != self.default_format(lossless):
                raise ValueError(f"converting {self.default_format(lossless)} to {name} is not lossless")
        else:
            expected = list(_formats.plane_shapes(format).values())
            if any(plane.sample_bytes != _formats.sample_bytes_of(format) for plane in self.planes):
                raise TypeError(f"the planes of {name} must be uint{8 * _formats.sample_bytes_of(format)}")
        found = [tuple(plane.shape[1:]) for plane in self.planes]
        if found != expected:
            raise ValueError(f"expected {name} frames whose planes have the shapes {expected}, not {found}")

    def surface(self, index: int) -> tuple[int, bool, list[tuple[int, int]]]:
        rows = [(plane.address + index * plane.strides[0], plane.strides[1]) for plane in self.planes]
        if len(rows) == 2:  # grey and alpha
            rows[1:1] = [(0, 0)] * 2
        return self.pixels, self.card is not None, rows + [(0, 0)] * (4 - len(rows))


def _batch(array: Strided, axes: int) -> tuple[list[int], list[int]]:
    """Its shape and strides, with a first axis for the frames."""
    if len(array.shape) not in (axes, axes + 1):
        raise ValueError(
            f"expected a frame of {axes} dimensions or a batch of them, not {tuple(array.shape)}"
        )
    missing = axes + 1 - len(array.shape)
    return [1] * missing + list(array.shape), [0] * missing + list(array.strides)


def _plane(array: Strided, offset: int, shape: Sequence[int], strides: Sequence[int], step: int) -> Strided:
    """The stride of an axis of length 1 means nothing."""
    frame, row, column = strides
    strides = (frame, row if shape[1] > 1 else step * shape[2], column if shape[2] > 1 else step)
    return Strided(array.owner, array.address + offset, shape, strides, array.sample_bytes, array.card)


def _has_rows(planes: Sequence[Strided], samples_a_pixel: int) -> bool:
    return all(
        plane.strides[2] == samples_a_pixel * plane.sample_bytes
        and plane.strides[1] >= plane.strides[2] * plane.shape[2]
        for plane in planes
    )


def planes_input(arrays: Sequence[Strided]) -> Input:
    planes = [_plane(array, 0, *_batch(array, 2), array.sample_bytes) for array in arrays]
    if not 1 <= len(planes) <= 4 or len({(plane.shape[0], plane.card) for plane in planes}) > 1:
        raise ValueError("expected 1 to 4 planes, on one device and with equally many frames")
    return Input(_formats.PLANES, len(planes), planes, _has_rows(planes, 1))


def rgb_input(array: Strided, channels_first: bool) -> Input:
    shape, strides = _batch(array, 3)
    channels, step = (values.pop(1 if channels_first else 3) for values in (shape, strides))
    size = array.sample_bytes
    if channels not in (3, 4):
        order = "NCHW" if channels_first else "NHWC"
        raise ValueError(f"expected 3 or 4 channels in dimension_order={order!r}, not {tuple(array.shape)}")
    packed = [_plane(array, 0, shape, strides, channels * size)]
    if step == size and _has_rows(packed, channels):
        return Input(_formats.PACKED_RGB[channels, size], channels, packed, True)
    planes = [_plane(array, channel * step, shape, strides, size) for channel in range(channels)]
    return Input(_formats.PLANAR_RGB[size], channels, planes, _has_rows(planes, 1))
