"""The golden model behind the interface that a board has too."""

import numpy as np
from numpy.typing import NDArray

from hebbcore.spec import formats as f
from hebbcore.spec.design import Design
from hebbcore.spec.learner import Learner
from hebbcore.spec.state import Ints, Outputs, Settings, State

from .arithmetic import Widths
from .kernel import WORK_VECTORS, Registers, compiled

BLOCK = 32  # values in one turn of the compiled sweeps' unrolled loops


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
        # Columns of zeros change no bit, and spare every sweep a ragged end.
        state, columns = self._state, design.inputs + -design.inputs % (BLOCK if design.inputs > BLOCK else 8)
        weights, work = np.zeros((design.components, columns), np.int32), np.zeros((WORK_VECTORS, columns), np.int32)
        weights[:, : design.inputs] = state.weights
        others = (state.power, state.mean, state.previous, state.progress, state.counts)
        run = compiled(design.rule, Widths.of(design))
        run(registers, weights, others, samples, order, words, np.empty(design.inputs, np.int64), work)
        state.weights[:] = weights[:, : design.inputs]
