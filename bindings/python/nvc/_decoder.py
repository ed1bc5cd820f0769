"""Reading, with the names and habits of TorchCodec's VideoDecoder."""

import math
import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _formats, _native
from ._arrays import allocate
from ._engine import Device, PathLike, shared_engine
from ._formats import DimensionOrder, VideoMetadata, one_of
from ._selection import Selection
from ._source import Source, SourceLike


@dataclass(frozen=True)
class Frame:
    data: Any
    """A NumPy array or a DeviceArray; with output="planes", a tuple of them."""
    pts_seconds: float
    duration_seconds: float


@dataclass(frozen=True)
class FrameBatch:
    data: Any
    """As in Frame, with the frames along a first axis."""
    pts_seconds: NDArray[np.float64]
    duration_seconds: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.pts_seconds)


class VideoDecoder:
    """The frames of an .nvc stream, by index or by time.

    Indexing and iteration give the samples alone, and the get_ methods their times too. With a CUDA `device`
    the samples stay on the GPU, as DeviceArrays, unless `to_host` is set. A frame that is lost to damage
    raises DamagedError, or with on_damage="conceal" is the last good picture.
    """

    def __init__(
        self,
        source: SourceLike,
        *,
        device: object = "cpu",
        output: Literal["rgb", "rgba", "planes"] = "rgb",
        dimension_order: DimensionOrder = "NCHW",
        dtype: DTypeLike = np.uint8,
        to_host: bool = False,
        on_damage: Literal["raise", "conceal"] = "raise",
        num_threads: int = 0,
        model: PathLike | None = None,
    ) -> None:
        self._device = Device.parse(device, num_threads)
        self._card = None if to_host else self._device.card
        self._output = one_of("output", output, ("rgb", "rgba", "planes"))
        self._channels_first = one_of("dimension_order", dimension_order, ("NCHW", "NHWC")) == "NCHW"
        self._rgb_bytes = np.dtype(one_of("dtype", np.dtype(dtype).name, ("uint8", "uint16"))).itemsize
        self._conceal = one_of("on_damage", on_damage, ("raise", "conceal")) == "conceal"
        self._model = None if model is None else os.path.abspath(model)
        self._source = Source(source)
        self._open: Selection | None = None
        self._length = self._selection().length
        self._tick = Fraction(*self._selection().reader.format.time_base)

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_open": None}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, key: SupportsIndex | slice | Iterable[SupportsIndex]) -> Any:
        if isinstance(key, slice):
            return self._decode(range(self._length)[key])[0]
        if isinstance(key, Iterable) and getattr(key, "ndim", 1) > 0:
            return self._decode([self._number(index) for index in key])[0]
        return self._decode([self._number(key)], batched=False)[0]

    def __iter__(self) -> Iterator[Any]:
        return (self._decode([number], batched=False, in_order=True)[0] for number in range(self._length))

    @cached_property
    def metadata(self) -> VideoMetadata:
        selection = self._selection()
        with selection.lock:
            format, tags = selection.reader.format, selection.reader.tags()
        begin, end = self._span
        return VideoMetadata(
            width=format.width,
            height=format.height,
            num_frames=self._length,
            average_fps=float(self._length / ((end - begin) * self._tick)) if end > begin else 0.0,
            begin_stream_seconds=self._seconds(begin),
            end_stream_seconds=self._seconds(end),
            duration_seconds=self._seconds(end - begin),
            pixel_format=_formats.pixel_format_of(format),
            bit_depth=format.bit_depth,
            pixel_aspect_ratio=Fraction(*format.sample_aspect) or None,
            color_range=_formats.COLOR_RANGES[format.color_range],
            color_space=format.matrix,
            color_primaries=format.primaries,
            color_transfer=format.transfer,
            rotation=90 * format.quarter_turns,
            mirrored=bool(format.mirrored),
            tags={key.decode(errors="replace"): value.decode(errors="replace") for key, value in tags},
        )

    def get_frame_at(self, index: SupportsIndex) -> Frame:
        number = self._number(index)
        data, (time,) = self._decode([number], batched=False)
        return Frame(data, self._seconds(time), self._duration(number))

    def get_frames_at(self, indices: Iterable[SupportsIndex]) -> FrameBatch:
        """In any order, and with repeats."""
        numbers = [self._number(index) for index in indices]
        data, times = self._decode(numbers)
        durations = [self._duration(number) for number in numbers]
        return FrameBatch(data, np.array([self._seconds(time) for time in times]), np.array(durations))

    def get_frames_in_range(self, start: int, stop: int, step: int = 1) -> FrameBatch:
        return self.get_frames_at(range(self._length)[start:stop:step])

    def get_frame_played_at(self, seconds: float) -> Frame:
        return self.get_frame_at(self._number_at(seconds))

    def get_frames_played_at(self, seconds: Iterable[float]) -> FrameBatch:
        return self.get_frames_at([self._number_at(time) for time in seconds])

    def get_frames_played_in_range(self, start_seconds: float, stop_seconds: float) -> FrameBatch:
        """The frames that are shown at any time from the start up to, but not at, the stop."""
        if stop_seconds < start_seconds:
            raise ValueError(f"the range stops at {stop_seconds} s, before its start at {start_seconds} s")
        if stop_seconds == start_seconds:
            return self.get_frames_at([])
        first = self._number_at(start_seconds)
        last, _, _ = self._find(math.ceil(min(self._ticks(stop_seconds), self._span[1])) - 1, is_time=True)
        return self.get_frames_at(range(first, last + 1))

    def _selection(self) -> Selection:
        if self._open is None or self._open.process != os.getpid():
            self._open = Selection(self._source, self._conceal)
        return self._open

    def _number(self, index: Any) -> int:
        if isinstance(index, bool) or "bool" in str(getattr(index, "dtype", "")):
            raise TypeError("frames are chosen by their indexes, not by a mask")
        number = operator.index(index)
        if not -self._length <= number < self._length:
            raise IndexError(f"there is no frame {number} among {self._length}")
        return number % self._length

    def _seconds(self, ticks: int) -> float:
        return ticks * self._tick.numerator / self._tick.denominator

    def _ticks(self, seconds: float) -> float:
        # A frame's own time must find that frame, however it was rounded.
        ticks = float(seconds) / float(self._tick)
        return (
            round(ticks)
            if math.isfinite(ticks) and math.isclose(ticks, round(ticks), rel_tol=1e-14)
            else ticks
        )

    def _find(self, key: int, *, is_time: bool = False) -> Sequence[int]:
        """A frame's number, timestamp and duration."""
        selection = self._selection()
        with selection.lock:
            return selection.reader.find(key, is_time) or (0, 0, 0)

    @cached_property
    def _span(self) -> tuple[int, int]:
        _, last, duration = self._find(self._length)
        return self._find(0)[1], last + duration

    def _duration(self, number: int) -> float:
        return self._seconds(self._find(number)[2])

    def _number_at(self, seconds: float) -> int:
        ticks, (begin, end) = self._ticks(seconds), self._span
        if not begin <= ticks < end:
            span = f"{self._seconds(begin)} to {self._seconds(end)} s"
            raise IndexError(f"no frame is shown at {seconds} s; the video plays from {span}")
        return self._find(math.floor(ticks), is_time=True)[0]

    def _layout(self, format: _native.Format) -> tuple[int, int, dict[int, Sequence[int]]]:
        """NVC_PIXELS_*, the bytes of a sample, and the planes' shapes."""
        if self._output == "planes":
            return _formats.PLANES, _formats.sample_bytes_of(format), dict(_formats.plane_shapes(format))
        channels = len(self._output)
        pixels = _formats.PACKED_RGB[channels, self._rgb_bytes]
        return pixels, self._rgb_bytes, {0: (format.height, format.width, channels)}

    def _decode(
        self, numbers: Sequence[int], *, batched: bool = True, in_order: bool = False
    ) -> tuple[Any, list[int]]:
        """The frames' samples and timestamps."""
        slots: dict[int, list[int]] = {}
        for slot, number in enumerate(numbers):
            slots.setdefault(number, []).append(slot)
        times = [0] * len(numbers)
        selection = self._selection()
        with selection.lock:
            reader, format = selection.reader, selection.reader.format
            engine = selection.engine or shared_engine(
                self._device, self._model, format.model_hash, reader.model
            )
            selection.engine = engine
            pixels, size, shapes = self._layout(format)
            batch = [len(numbers)] if batched else []
            arrays = {
                plane: allocate([*batch, *shape], size, engine, self._card) for plane, shape in shapes.items()
            }

            def take(number: int, timestamp: int) -> None:
                for slot in slots[number]:
                    planes = [(0, 0)] * 4
                    for plane, (rows, *row) in shapes.items():
                        stride = math.prod(row) * size
                        planes[plane] = (arrays[plane][1] + slot * rows * stride, stride)
                    reader.convert(engine, (pixels, self._card is not None, planes))
                    times[slot] = timestamp

            if in_order:
                selection.expect_from(numbers[0])
            if numbers:
                selection.decode(
                    engine, sorted(slots), "" if self._device.card is None else "memory=cuda", take
                )
        if self._output == "planes":
            return tuple(array for array, _ in arrays.values()), times
        data = arrays[0][0]
        return data.transpose((0, 3, 1, 2) if batched else (2, 0, 1)) if self._channels_first else data, times
