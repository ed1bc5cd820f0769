"""Arrays in host or GPU memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native

# DLPack's numbers.
DL_CUDA = 2
_LEGACY_STREAM = 1


class DeviceArray:
    """Samples in GPU memory, for `torch.from_dlpack` and its like, which do not copy them."""

    def __init__(
        self,
        buffer: _native.Buffer,
        shape: Sequence[int],
        dtype: np.dtype[Any],
        device: tuple[int, int],
        steps: Sequence[int] = (),
    ) -> None:
        self.shape = tuple(shape)
        self.dtype = dtype
        self._buffer = buffer
        self._device = device
        self._steps = steps or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device='cuda:{self._device[1]}')"

    def transpose(self, axes: Sequence[int]) -> "DeviceArray":
        shape, steps = ([values[axis] for axis in axes] for values in (self.shape, self._steps))
        return DeviceArray(self._buffer, shape, self.dtype, self._device, steps)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or (dl_device is not None and tuple(dl_device) != self._device):
            raise BufferError("a DeviceArray is only shared, and not copied")
        # The samples are complete, but the memory must not be used again before the consumer is done.
        self._buffer.use_on(_LEGACY_STREAM if stream is None or stream < 0 else stream)
        return self._buffer.export(self.shape, self._steps, self.dtype.itemsize, self._device)


def allocate(
    shape: Sequence[int], sample_bytes: int, engine: _native.Engine, card: int | None
) -> tuple[Any, int]:
    """An array on that card or else the host, and its address."""
    dtype = np.dtype(f"u{sample_bytes}")
    if card is None:
        array = np.empty(shape, dtype)
        return array, array.ctypes.data
    buffer = _native.Buffer(engine, math.prod(shape) * sample_bytes)
    return DeviceArray(buffer, shape, dtype, (DL_CUDA, card)), buffer.address


@dataclass(frozen=True)
class Strided:
    """A caller's array. Strides are in bytes."""

    owner: object
    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    sample_bytes: int
    card: int | None


def borrow(array: Any, *, contiguous: bool = False) -> Strided:
    """Only an array in host memory can be made contiguous."""
    kind, card = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (None, None)
    if kind == DL_CUDA:
        # The producer makes that stream wait for the samples, and the encoder waits for the stream.
        borrowed = _native.Borrowed(array.__dlpack__(stream=_LEGACY_STREAM))
        result = Strided(borrowed, *borrowed.describe(), card)
    else:
        host = np.ascontiguousarray(array) if contiguous else np.asarray(array)
        sample_bytes = host.itemsize if host.dtype.kind == "u" and host.dtype.isnative else 0
        result = Strided(host, host.ctypes.data, host.shape, host.strides, sample_bytes, None)
    if result.sample_bytes not in (1, 2):
        raise TypeError(f"samples must be uint8 or uint16, not {getattr(array, 'dtype', type(array))}")
    return result
