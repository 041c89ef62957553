"""The one interface to a learning core, whether it is the golden model or a board."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .design import Design
from .errors import DataError
from .outputs import Outputs
from .sequences import shuffled_steps
from .state import Ints, Settings, State

UPDATES_PER_PIECE = 1 << 26  # long runs come back to Python this often, for progress bars and Ctrl-C


def check_unmasked(values: object, name: str = "X") -> None:
    """NumPy and scikit-learn drop a mask without a word, and would read whatever lies beneath it."""
    rows = values if isinstance(values, list | tuple) else [values]
    if count := sum(np.ma.count_masked(row) for row in rows if isinstance(row, np.ma.MaskedArray)):
        raise DataError(
            f"{name} has {count:,} masked values; fill them in, or leave their rows out (np.ma.compress_rows)"
        )


class Learner(ABC):
    """A core that takes integer samples, one per row of a 2-D array."""

    design: Design

    @property
    def piece(self) -> int:
        """How many samples take a fraction of a second."""
        return max(UPDATES_PER_PIECE // (max(self.design.columns, 64) * self.design.rows), 1)

    @abstractmethod
    def reset(self, seed: int = 0) -> None:
        """Forget everything: initial weights from `seed`, and default settings."""

    def configure(self, settings: Settings) -> None:
        """Set the registers that steer learning."""
        settings.check(self.design)
        self._configure(settings)

    @abstractmethod
    def read_state(self) -> State:
        """Everything learned so far."""

    @abstractmethod
    def read_register(self, name: str) -> int:
        """One of the numbers that `state.PROGRESS` and `state.COUNTS` name, without the rest of the state."""

    def write_state(self, state: State) -> None:
        """Continue from `state`."""
        state.check(self.design)
        self._write_state(state)

    def process(self, samples: ArrayLike) -> Outputs:
        """Present `samples` in order, and return every output."""
        return self._process(self._checked(samples))

    def feed(self, samples: ArrayLike) -> None:
        """Present `samples` in order, without fetching their outputs."""
        checked = self._checked(samples)
        self._present(checked, np.arange(len(checked)))

    def replay(self, samples: ArrayLike, steps: int, seed: int = 0) -> Iterator[int]:
        """Present `steps` of `samples` in shuffled epochs as the iterator is consumed. It yields each piece's steps."""
        checked = self._checked(samples)
        if steps and not len(checked):
            raise DataError("there are no samples to replay")
        return self._replay(checked, steps, seed)

    def close(self) -> None:  # noqa: B027
        """Release the connection, if there is one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def _configure(self, settings: Settings) -> None: ...

    @abstractmethod
    def _write_state(self, state: State) -> None: ...

    @abstractmethod
    def _process(self, samples: NDArray[np.int32]) -> Outputs: ...

    @abstractmethod
    def _present(self, samples: NDArray[np.int32], order: Ints) -> None: ...

    def _replay(self, samples: NDArray[np.int32], steps: int, seed: int) -> Iterator[int]:
        for order in shuffled_steps(seed, len(samples), steps, self.piece):
            self._present(samples, order)
            yield len(order)

    def _checked(self, samples: ArrayLike) -> NDArray[np.int32]:
        check_unmasked(samples, "samples")
        array = np.asarray(samples)
        inputs, bits = self.design.inputs, self.design.input_bits
        if array.dtype.kind not in "iu" or array.ndim != 2 or array.shape[1] != inputs:
            raise DataError(f"samples must be rows of {inputs} integers, not {array.dtype} of shape {array.shape}")
        if array.size and not -(1 << (bits - 1)) <= int(array.min()) <= int(array.max()) < 1 << (bits - 1):
            raise DataError(f"samples from {array.min()} to {array.max()} do not fit {bits} signed input bits")
        return np.require(array, np.int32, ["C", "W"])
