"""What a core is told, what it holds, and what it gives: the same on the golden model and on a board."""

from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from . import formats as f
from .design import Design
from .errors import DataError, DesignError
from .sequences import initial_weights

Ints = NDArray[np.int64]

PROGRESS = {  # name: bits
    "level": f.LEVEL_BITS,
    "pressure": f.PRESSURE_BITS,
    "hushed": 1,
    "blocks": f.BLOCKS_BITS,
    "position": f.LONGEST_BLOCK,
}
COUNTS = ("quiet", "outliers", "clipped", "saturations")


@dataclass(frozen=True)
class Settings:
    """The registers that steer learning."""

    learn: bool = True
    screen: bool = True
    horizon: int = 0
    block: int = f.LONGEST_BLOCK

    def __post_init__(self) -> None:
        for name, most in (("horizon", (1 << f.BLOCKS_BITS) - 1), ("block", f.LONGEST_BLOCK)):
            if not 0 <= getattr(self, name) <= most:
                raise DesignError(f"{name} must be from 0 to {most}, not {getattr(self, name)}")


def horizon_for(steps: int) -> int:
    """The horizon at which annealing ends with the run: the blocks that `steps` samples fill, and one boost more."""
    octave = min(((steps >> f.OCTAVE_BITS) + 1).bit_length() - 1, f.LONGEST_BLOCK)
    earlier = ((1 << octave) - 1) << f.OCTAVE_BITS
    blocks = (octave << f.OCTAVE_BITS) + ((steps - earlier) >> octave)
    return min(blocks + (1 << f.BOOST_BITS) - 1, (1 << f.BLOCKS_BITS) - 1)


@dataclass(eq=False)
class State:
    """Everything that learning changes. Loading it into any core continues the run bit for bit."""

    weights: Ints  # components × inputs
    power: Ints  # per component
    mean: Ints  # per input
    previous: Ints  # per input: the last sample
    progress: Ints  # named by PROGRESS
    counts: Ints = field(default_factory=lambda: np.zeros(len(COUNTS), np.int64))  # named by COUNTS

    @classmethod
    def initial(cls, design: Design, seed: int = 0) -> Self:
        """The state that a core gives itself at power-up."""
        return cls(
            weights=initial_weights(seed, design.components, design.inputs, design.weight_bits),
            power=np.zeros(design.components, np.int64),
            mean=np.zeros(design.inputs, np.int64),
            previous=np.zeros(design.inputs, np.int64),
            progress=np.array([f.PRESSURE_FULL if name == "pressure" else 0 for name in PROGRESS], np.int64),
        )

    def arrays(self) -> dict[str, Ints]:
        return {member.name: getattr(self, member.name) for member in fields(self)}

    def copy(self) -> Self:
        return type(self)(**{name: array.copy() for name, array in self.arrays().items()})

    def __getitem__(self, name: str) -> int:
        """One of the numbers that PROGRESS and COUNTS name."""
        return int(dict(zip([*PROGRESS, *COUNTS], [*self.progress, *self.counts], strict=True))[name])

    def check(self, design: Design) -> None:
        """Raise unless this could be the state of a `design` core."""
        n, k = design.inputs, design.components
        weight, sample = 1 << (design.weight_bits - 1), 1 << (design.input_bits - 1)
        limits = {
            "weights": ((k, n), -weight, weight),
            "power": ((k,), 0, 1 << f.WORD_BITS),
            "mean": ((n,), -sample << f.MEAN_FRACTION, sample << f.MEAN_FRACTION),
            "previous": ((n,), -sample, sample),
            "progress": ((len(PROGRESS),), 0, 1 << np.array(list(PROGRESS.values()))),
            "counts": ((len(COUNTS),), 0, 1 << 62),
        }
        for name, array in self.arrays().items():
            shape, low, high = limits[name]
            if array.shape != shape or array.dtype != np.int64:
                raise DataError(f"{name} must be int64 of shape {shape}, not {array.dtype} of shape {array.shape}")
            if np.any(array < low) or np.any(array >= high):
                raise DataError(f"{name} holds values outside the formats of {design}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and all(map(np.array_equal, self.arrays().values(), other.arrays().values()))


@dataclass(frozen=True)
class Outputs:
    """A core's output words, one row per sample: a word per component, then the squared residual."""

    words: NDArray[np.uint32]
    data_bits: int

    @property
    def mantissas(self) -> NDArray[np.int32]:
        return self.words[:, :-1].view(np.int32) >> (f.WORD_BITS - f.VALUE_BITS)

    @property
    def exponents(self) -> NDArray[np.int32]:
        return self.words[:, 0].view(np.int32) & ((1 << f.EXPONENT_BITS) - 1)

    @property
    def verdicts(self) -> NDArray[np.int32]:
        return (self.words[:, 0].view(np.int32) >> f.EXPONENT_BITS) & ((1 << f.VERDICT_BITS) - 1)

    @property
    def _scale(self) -> NDArray[np.int32]:
        return self.exponents - (self.data_bits - 1 + f.CENTRED_FRACTION)

    @property
    def projections(self) -> NDArray[np.float64]:
        """In steps of the integer samples."""
        return np.ldexp(self.mantissas, self._scale[:, None] + f.COARSE)

    @property
    def squared_residuals(self) -> NDArray[np.float64]:
        """In squared steps of the integer samples."""
        return np.ldexp(self.words[:, -1], 2 * self._scale + f.residual_drop(self.data_bits))
