"""The functions that a core looks up. Each entry is the function's value in the middle of its interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ENTRY_BITS = 16  # signed

# The reciprocal square root of a number from 1 to 4, by the lowest bit of its exponent and the top of its fraction
ROOT_INDEX_BITS = 8
_MANTISSAS = 1 + (np.arange(1 << ROOT_INDEX_BITS) + 0.5) / (1 << ROOT_INDEX_BITS)
RECIPROCAL_ROOTS = np.rint(2.0 ** (ENTRY_BITS - 1) / np.sqrt(np.r_[_MANTISSAS, 2 * _MANTISSAS])).astype(np.int64)

CURVE_INDEX_BITS = 8  # signed
CURVE_FRACTION = 9
MOMENT_FRACTION = 3


class Curve(NamedTuple):
    """A function of a value of about unit size. Past the ends of its table it stays as it is."""

    fine: int  # an interval is 2**-fine wide
    entries: NDArray[np.int64]  # from the most negative interval up

    def by_index(self) -> list[int]:
        """In the order of their indices' two's-complement bits."""
        return list(map(int, np.roll(self.entries, len(self.entries) // 2)))


def _curve(function: Callable[[Floats], Floats], fine: int, fraction: int, index_bits: int = CURVE_INDEX_BITS) -> Curve:
    half = 1 << (index_bits - 1)
    return Curve(
        fine, np.rint(np.ldexp(function(np.ldexp(np.arange(-half, half) + 0.5, -fine)), fraction)).astype(np.int64)
    )


def _clip(u: Floats) -> Floats:
    """The natural gradient of `clip(4y, ±1)` settles where a peaky `y` is about `2u`."""
    return np.clip(8 * u, -1, 1)


def _rounded(u: Floats) -> Floats:
    """For mildly heavy tails. Its small linear part keeps outputs with rare large values uncorrelated."""
    return 1.5 * u * np.exp(-u * u / 2) + u / 4


def _steep(u: Floats) -> Floats:
    """A cubic with less of its linear part, which adds only noise to the rotation."""
    return (u**3 - np.clip(u, -1, 1)) / 3


def _even(u: Floats) -> Floats:
    """Its mean is zero for a Gaussian. Taken from `u`, it leaves a slope only where a right-skewed source is dense."""
    return np.abs(u) - 0.8


# The nonlinearities of `ica`. Bit 2 of the place says that the skew decides, and bit 1 that the kurtosis is negative.
# Bit 0 says that the skew is negative, or else that there is a sharp peak.
ICA_FUNCTIONS: tuple[Callable[[Floats], Floats], ...] = (
    _rounded,
    _clip,
    _steep,
    _steep,
    lambda u: u - _even(u),
    lambda u: u + _even(u),
    lambda u: _steep(u) - _even(u) / 4,
    lambda u: _steep(u) + _even(u) / 4,
)
# What its moments are sums of. The first is the kurtosis. The others are the margins, E[f′] − E[u f], by which the
# curves for a skew and for a peak are stable. Their weights make the largest moment that of the most accurate curve.
# The skew's is doubled, since the symmetric curves have false optima among skewed sources.
ICA_STATISTIC_FUNCTIONS: tuple[Callable[[Floats], Floats], ...] = (
    lambda u: u**4 - 6 * u**2 + 3,
    lambda u: 10 * np.sign(u) * (u**2 - 1),
    lambda u: 5 * (8 * (np.abs(u) < 1 / 8) - u * _clip(u)),
)
ICA_FINE = 5
ICA_CURVES = np.array([_curve(function, ICA_FINE, CURVE_FRACTION).entries for function in ICA_FUNCTIONS])
ICA_KURTOSIS, ICA_SKEW, ICA_PEAK = (_curve(function, ICA_FINE, MOMENT_FRACTION) for function in ICA_STATISTIC_FUNCTIONS)

TANH = _curve(lambda u: 2 * np.tanh(u), 5, CURVE_FRACTION)
CUBIC = _curve(lambda u: u**3 / 4, 5, CURVE_FRACTION)

# For white `v` and a unit row `w`, the mean of `(u³ − 3u) v` is that of `u³ v`, less `3w`.
HERMITE_SCALE = 3  # the tables hold an eighth of it
HERMITE = _curve(lambda u: u**3 - 3 * u, 4, CURVE_FRACTION - HERMITE_SCALE)
NEGATED_HERMITE = Curve(HERMITE.fine, -HERMITE.entries)
KURTOSIS = _curve(lambda u: u**4 - 3 * u**2, 4, MOMENT_FRACTION)

# A network's units. Their error is in every output, so they have a finer table.
SIGMOID_INDEX_BITS, SIGMOID_FRACTION = 10, 14
SIGMOID = _curve(np.tanh, 7, SIGMOID_FRACTION, SIGMOID_INDEX_BITS)
SLOPE = _curve(lambda z: 1 - np.tanh(z) ** 2, 7, SIGMOID_FRACTION, SIGMOID_INDEX_BITS)
