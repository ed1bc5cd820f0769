"""Devices, and the engines that all of a process's decoders and encoders share."""

import os
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import _native

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Device:
    card: int | None  # None for the CPU
    threads: int

    @staticmethod
    def parse(name: object, threads: int) -> "Device":
        """The name may be a torch.device."""
        match = re.fullmatch(r"cpu|(cuda)(?::(\d+))?", str(name))
        if not match:
            raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {name!r}")
        return Device(int(match[2] or 0) if match[1] else None, threads)

    def options(self) -> str:
        return f"threads={self.threads:d} device=" + (
            "cpu" if self.card is None else f"cuda card={self.card}"
        )


_engines: dict[tuple[Device, object], _native.Engine] = {}
_lock = threading.Lock()


def _forget_engines() -> None:
    """Their threads do not survive a fork."""
    global _lock
    _lock = threading.Lock()
    _engines.clear()


os.register_at_fork(after_in_child=_forget_engines)


def shared_engine(
    device: Device, path: PathLike | None, model_hash: int = 0, embedded: Callable[[], bytes] = bytes
) -> _native.Engine:
    """With the model at `path`, or else the embedded one, or else a built-in one; hash 0 is the newest."""
    file = b"" if path is None else Path(path).read_bytes()
    key = (device, file or model_hash)
    with _lock:
        if key not in _engines:
            engine = _native.Engine(model_hash, embedded() if path is None else file, device.options())
            if path is None and model_hash not in (0, engine.model_hash):
                raise _native.DamagedError("the embedded model is not the one that the stream names")
            _engines[key] = engine
        return _engines[key]
