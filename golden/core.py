"""The golden model behind the interface that a board has too."""

import numpy as np
from numpy.typing import NDArray

from hebbcore.spec import formats as f
from hebbcore.spec.design import Design
from hebbcore.spec.learner import Learner
from hebbcore.spec.state import Ints, Outputs, Settings, State

from .arithmetic import Widths
from .kernel import WORK_VECTORS, Registers, compiled


class GoldenCore(Learner):
    """Gives the bits that the hardware gives, for every output and all of the state."""

    def __init__(self, design: Design, seed: int = 0) -> None:
        self.design = design
        self.reset(seed)

    def reset(self, seed: int = 0) -> None:
        self._settings = Settings()
        self._state = State.initial(self.design, seed)

    def configure(self, settings: Settings) -> None:
        self._settings = settings

    def read_state(self) -> State:
        return self._state.copy()

    def _write_state(self, state: State) -> None:
        self._state = state.copy()

    def _process(self, samples: NDArray[np.int32]) -> Outputs:
        words = np.empty((len(samples), self.design.components + 1), np.uint32)
        self._run(samples, np.arange(len(samples)), words)
        return Outputs(words, self.design.data_bits)

    def _present(self, samples: NDArray[np.int32], order: Ints) -> None:
        self._run(samples, order, np.empty((0, 0), np.uint32))

    def _run(self, samples: NDArray[np.int32], order: Ints, words: NDArray[np.uint32]) -> None:
        design, settings = self.design, self._settings
        registers = Registers(
            learn=bool(settings.learn),
            screen=bool(settings.screen),
            horizon=int(settings.horizon),
            block=int(settings.block),
            headroom=f.headroom(design.inputs),
            spare_bits=f.spare_bits(design.inputs),
            first_rate=f.first_rate(design.inputs),
        )
        work = np.empty((WORK_VECTORS, design.inputs), np.int64)
        run = compiled(design.rule, Widths.of(design))
        run(registers, tuple(self._state.arrays().values()), samples, order, words, work)
