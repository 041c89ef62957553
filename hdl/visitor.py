"""A block's side of an access to the state: while one is active, the block's RAMs obey it."""

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Mux

from .arithmetic import choose
from .pipeline import Pipeline, Tap


class Visitor:
    """`select` gives one bit for each word that the block could be asked for."""

    def __init__(self, pipe: Pipeline, access: Any, select: Callable[[Any], Any]) -> None:
        self._pipe = pipe
        near = pipe.repeat("own_access", Tap(access, 0))
        self._selected = pipe.step("selected", select, near, optional=True)
        self.access = pipe.at(near, self._selected.time)
        self.writes = pipe.wire("visitor_writes", Mux(self.access.write, self._selected.value, 0))

    def either(self, name: str, visiting: Any, working: Any, optional: bool = False) -> Any:
        """A RAM's input, through a register."""
        value = Tap(Mux(self.access.active, visiting, working), 0)
        return self._pipe.step(name, lambda chosen: chosen, value, optional=optional).value

    def read(self, words: Sequence[Any], latency: int) -> Tap:
        """The selected one of `words`, which follow the access by `latency` cycles; zero if none is."""
        selected = self._pipe.delay(self._selected, 1).value
        return choose(self._pipe, "visited", list(zip(selected, words, strict=True)), self._selected.time + latency)
