"""What a core is to hold at power-up, and the words that it loads itself with."""

from dataclasses import dataclass

from . import planes
from .design import Design
from .errors import DesignError
from .registers import CORE
from .state import PROGRESS, Settings, State

# The core writes a word to each of these in turn, and all of its state to the window among them.
LOADED = range(CORE["active_inputs"].address, CORE[list(PROGRESS)[-1]].address + 1)


@dataclass(frozen=True)
class Image:
    design: Design
    settings: Settings
    state: State

    def words(self, built: Design) -> tuple[int, ...]:
        """For a core of that design, which may be larger."""
        if obstacles := built.obstacles(self.design):
            raise DesignError(f"the design cannot hold this {self.design} model: it has {' and '.join(obstacles)}")
        values = {"active_inputs": self.design.inputs, "active_components": self.design.components}
        values |= vars(self.settings) | {name: self.state[name] for name in PROGRESS}
        words: list[int] = []
        for name in list(CORE)[LOADED.start : LOADED.stop]:
            words += planes.to_words(self.state, built).tolist() if name == "window" else [int(values.get(name, 0))]
        return tuple(words)


def loaded_words(built: Design, image: Image | None) -> tuple[int, ...]:
    """None for a core that starts afresh."""
    return image.words(built) if image else ()
