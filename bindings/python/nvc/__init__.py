"""Reads and writes .nvc video, as NumPy arrays or on the GPU."""

from ._arrays import DeviceArray
from ._decoder import Frame, FrameBatch, VideoDecoder
from ._encoder import VideoEncoder
from ._formats import VideoMetadata
from ._native import DamagedError, Error
from ._native import version as __version__
from ._selection import DamageWarning

__all__ = [
    "DamageWarning",
    "DamagedError",
    "DeviceArray",
    "Error",
    "Frame",
    "FrameBatch",
    "VideoDecoder",
    "VideoEncoder",
    "VideoMetadata",
    "__version__",
]
