"""Writing what VideoDecoder reads."""

import contextlib
import os
import secrets
import threading
import warnings
import weakref
from collections.abc import Iterable, Sequence
from fractions import Fraction
from types import TracebackType
from typing import Any, BinaryIO, Literal, Self

from . import _formats, _native
from ._arrays import Strided, borrow
from ._engine import Device, PathLike, shared_engine
from ._formats import DimensionOrder, one_of
from ._input import Input, planes_input, rgb_input

# ITU-T H.273.
_UNSPECIFIED = 2
_BT601 = 6
_MICROSECONDS = 1_000_000


class _Output:
    """A regular file appears whole or not at all."""

    def __init__(self, path: PathLike) -> None:
        self._target = os.path.realpath(path)
        is_special = os.path.exists(path) and not os.path.isfile(path)
        folder = os.path.dirname(self._target)
        self._temporary = None if is_special else os.path.join(folder, f".nvc-{secrets.token_hex(8)}.tmp")
        self._process = os.getpid()
        try:
            # Unbuffered, since a forked process would write the buffer again.
            self.file = open(self._temporary or path, "wb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None

    def commit(self) -> None:
        if self._temporary:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(self._temporary, os.stat(self._target).st_mode)
            os.fsync(self.file.fileno())
            os.replace(self._temporary, self._target)
            self._temporary = None

    def discard(self) -> None:
        self.file.close()
        if self._temporary and self._process == os.getpid():
            os.remove(self._temporary)

    def abandon(self) -> None:
        if self._process == os.getpid():
            warnings.warn(f"{self._target} was not written: its VideoEncoder was never closed", stacklevel=2)
        self.discard()


class VideoEncoder:
    """Writes frames to an .nvc file or a binary file object. Use it in a `with` block, or call close().

    The first frame sets the size. Planes are coded as they are, in `pixel_format`. RGB is converted to it: by
    default to 4:2:0 with any alpha, at 8 bits or from uint16 at 10, or with `lossless` not at all. The coding
    options are those of `nvc encode`.
    """

    def __init__(
        self,
        destination: PathLike | BinaryIO,
        frame_rate: float | Fraction,
        *,
        quality: int | None = None,
        bitrate: int | None = None,
        preset: Literal["fast", "medium", "slow", "slower"] = "medium",
        keyint: int = 0,
        low_delay: bool = False,
        lossless: bool = False,
        full_size: bool = False,
        pixel_format: str | None = None,
        color_range: Literal["limited", "full"] | None = None,
        color_space: int = _UNSPECIFIED,
        color_primaries: int = _UNSPECIFIED,
        color_transfer: int = _UNSPECIFIED,
        dimension_order: DimensionOrder = "NCHW",
        device: object = "cpu",
        num_threads: int = 0,
        model: PathLike | None = None,
    ) -> None:
        self._rate = Fraction(frame_rate).limit_denominator(
            1001 if isinstance(frame_rate, float) else 2**31 - 1
        )
        if not 0 < self._rate.numerator < 2**31:
            raise ValueError(f"the frame rate must be positive and fit 31 bits, not {frame_rate}")
        numbers = {
            "quality": quality,
            "bitrate": bitrate,
            "keyint": keyint,
            "low-delay": low_delay,
            "lossless": lossless,
            "full-size": full_size,
        }
        self._options = f"preset={one_of('preset', preset, ('fast', 'medium', 'slow', 'slower'))} "
        self._options += " ".join(f"{name}={value:d}" for name, value in numbers.items() if value is not None)
        self._lossless = lossless
        self._pixel_format = one_of("pixel_format", pixel_format, (None, *_formats.PIXEL_FORMATS))
        self._range = _formats.COLOR_RANGES.index(one_of("color_range", color_range, _formats.COLOR_RANGES))
        self._colour = (color_space, color_primaries, color_transfer)
        self._channels_first = one_of("dimension_order", dimension_order, ("NCHW", "NHWC")) == "NCHW"
        self._device = Device.parse(device, num_threads)
        self._engine = shared_engine(self._device, model)
        self._embeds = model is not None
        self._lock = threading.Lock()
        self._running: tuple[_native.Writer, _native.Format] | None = None
        self._has_times = False
        self._last_time: int | None = None
        self._is_closed = False
        self._output = None
        if isinstance(destination, str | os.PathLike):
            self._output = _Output(destination)
            self._finalizer = weakref.finalize(self, self._output.abandon)
            destination = self._output.file
        self._write = destination.write

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._end(keep=kind is None)

    def close(self) -> None:
        """Codes the frames that are held back, and completes the file."""
        self._end(keep=True)

    def write(self, frames: Any, pts_seconds: float | Iterable[float] | None = None) -> None:
        """Takes a frame or a batch: RGB or RGBA in one array, or a tuple of planes.

        Arrays are NumPy's, or any others in host memory or on the encoder's GPU. Give rising times for all
        frames or for none.
        """
        with self._lock:
            if self._is_closed:
                raise ValueError("the encoder is closed")
            given = self._input(frames)
            if given.card not in (None, self._device.card):
                raise ValueError(f"the frames are on cuda:{given.card}, and the encoder is not")
            if self._running is None:
                self._has_times = pts_seconds is not None
            format = self._running[1] if self._running else self._format_for(given)
            given.check_fits(format, self._lossless)
            times = self._times(given.count, pts_seconds)
            if self._running is None:
                self._running = (
                    _native.Writer(self._engine, format, self._options, self._embeds, self._write),
                    format,
                )
            for index, time in enumerate(times):
                try:
                    self._running[0].send(given.surface(index), time)
                except (OSError, MemoryError, _native.Error):
                    self._release()
                    raise
                self._last_time = time

    def _input(self, frames: Any) -> Input:
        def describe(arrays: Sequence[Strided]) -> Input:
            return (
                planes_input(arrays)
                if isinstance(frames, tuple)
                else rgb_input(arrays[0], self._channels_first)
            )

        arrays = frames if isinstance(frames, tuple) else (frames,)
        given = describe([borrow(array) for array in arrays])
        if not given.has_rows:
            given = describe([borrow(array, contiguous=True) for array in arrays])
        if not given.has_rows:
            raise ValueError("frames on the GPU must be contiguous along their rows")
        return given

    def _format_for(self, given: Input) -> _native.Format:
        format = _native.Format(given.width, given.height)
        name = self._pixel_format or given.default_format(self._lossless)
        format.chroma, format.has_alpha, format.bit_depth = _formats.PIXEL_FORMATS[name]
        format.matrix, format.primaries, format.transfer = self._colour
        format.color_range = self._range
        if given.is_rgb and name.startswith("yuv"):
            format.color_range = self._range or _formats.COLOR_RANGES.index("limited")
            format.matrix = _BT601 if format.matrix == _UNSPECIFIED else format.matrix
        format.frame_rate = self._rate.as_integer_ratio()
        format.time_base = (1, _MICROSECONDS) if self._has_times else (1 / self._rate).as_integer_ratio()
        return format

    def _times(self, count: int, seconds: Any) -> Sequence[int]:
        if self._has_times != (seconds is not None):
            raise ValueError("give pts_seconds for all frames, or for none")
        if seconds is None:
            first = 0 if self._last_time is None else self._last_time + 1
            return range(first, first + count)
        is_many = isinstance(seconds, Iterable) and getattr(seconds, "ndim", 1) > 0
        times = [round(float(time) * _MICROSECONDS) for time in (seconds if is_many else [seconds])]
        known = times if self._last_time is None else [self._last_time, *times]
        if len(times) != count or known != sorted(set(known)):
            raise ValueError("pts_seconds must have a time for each frame, and must rise")
        return times

    def _release(self) -> None:
        self._is_closed = True
        self._running = None
        if self._output and self._finalizer.detach():
            self._output.discard()

    def _end(self, keep: bool) -> None:
        with self._lock:
            try:
                if keep and not self._is_closed:
                    if self._running is None or self._last_time is None:
                        raise ValueError("no frame was written")
                    self._running[0].finish()
                    if self._output:
                        self._output.commit()
            finally:
                self._release()
