"""Telling the user why the first run after installing is slow."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from cyclometry.pipeline.progress import Progress


class _Announcer(event.Listener):
    said = False
    """Once is enough for a process, however many runs it makes."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_start(self, _: object) -> None:
        if not _Announcer.said:
            _Announcer.said = True
            self._progress.note("Compiling for this computer and this kind of image. Later runs skip this.")

    def on_end(self, _: object) -> None:
        """Only the start is worth a word."""


@contextmanager
def announcing_compilation(progress: Progress) -> Iterator[None]:
    """numba raises this event when it compiles, and not when it loads from its cache."""
    with event.install_listener("numba:compile", _Announcer(progress)):
        yield
