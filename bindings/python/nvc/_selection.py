"""One process's way through a stream: which frames the library is asked for, and what damage does."""

import os
import threading
import warnings
from collections.abc import Callable, Sequence

from . import _native
from ._source import Source


class DamageWarning(UserWarning):
    """A stream is damaged, but the frames that were asked for are whole or concealed."""


class Selection:
    """Hold its lock for each use."""

    def __init__(self, source: Source, conceal: bool) -> None:
        self.process = os.getpid()
        self.lock = threading.Lock()
        self.engine: _native.Engine | None = None
        self._name = source.name
        self._conceal = conceal
        try:
            self.reader = _native.Reader(source.read_at, source.size)
        except _native.Error as error:
            raise type(error)(f"{self._name}: {error}") from None
        self.length = self.reader.frames
        if self.length < 0:
            self.report("it is cut short, or its end is damaged", is_loss=True)
            last = self.reader.find(2**62, False)
            self.length = last[0] + 1 if last else 0
        # The frame after the last that was given, and whether the library is decoding on from there.
        self._next: int | None = None
        self._is_running = False
        self._damage = ""

    def report(self, damage: str, is_loss: bool) -> None:
        if is_loss and not self._conceal:
            raise _native.DamagedError(f"{self._name}: {damage}")
        warnings.warn(f"{self._name}: {damage}", DamageWarning, stacklevel=2)

    def expect_from(self, number: int) -> None:
        """Says that the frames from this one on will be asked for in order."""
        self._is_running = self._is_running and self._next == number
        self._next = number

    def decode(
        self, engine: _native.Engine, numbers: Sequence[int], options: str, take: Callable[[int, int], None]
    ) -> None:
        """The numbers rise. `take` gets each with its timestamp, while the reader holds its frame."""
        is_run = numbers[-1] - numbers[0] == len(numbers) - 1
        follows = is_run and numbers[0] == self._next
        # After an exception nothing is taken for granted.
        was_running, self._is_running, self._next = self._is_running, False, None
        if not (follows and was_running):
            self._damage = ""
            # Who reads on where they stopped will probably go on, so the frames ahead are decoded meanwhile.
            start = f"seek={numbers[0]}" if follows else ""
            self.reader.select(engine, [] if follows else numbers, f"conceal=1 {start} {options}")
        for number in numbers:
            frame = self._receive()
            if frame is None or frame[0] != number:
                raise _native.DamagedError(f"{self._name}: {self._damage or f'frame {number} is missing'}")
            self._report_damage(is_loss=frame[2])
            take(number, frame[1])
        self._next = numbers[-1] + 1
        self._is_running = follows and self._next < self.length
        # At its end, a selection lets go of its threads and memory.
        while not self._is_running and self._receive():
            pass

    def _receive(self) -> tuple[int, int, bool] | None:
        while True:
            try:
                return self.reader.receive()
            except _native.DamagedError as damage:
                self._damage = str(damage)

    def _report_damage(self, is_loss: bool) -> None:
        damage, self._damage = self._damage, ""
        if damage or (is_loss and not self._conceal):
            self.report(damage or "a frame is lost", is_loss)
