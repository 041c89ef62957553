"""Whether outputs are separate sources. There is no exact answer to compare with, so two kinds of mixture are sought.

An instantaneous mixture that learning has left shows as a pair of outputs that a rotation would make far more
independent. A mixture with delays and echoes, which no matrix undoes, shows as outputs whose spectrograms move
together.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from .moments import WIDEST
from .quantiser import Floats
from .spectrum import NOISE

Mask = NDArray[np.bool_]

LEAST_KURTOSIS, LEAST_SKEW = 0.3, 0.15  # and four standard errors: an output below both may be Gaussian
TOLERATED_LEAKAGE = 0.02  # of an output's power, that rotations would take away
EXPLAINED = 0.6  # a rotation must remove this share of a pair's cross-cumulants; the rest of a real dependence stays
CHANCE = 40  # and more than so many times what they are by chance
MOST_LEFT_OUT = 32  # directions beside the outputs in which the rest of a source is sought
TIED = 0.3  # the correlation of two spectrograms. Separate talkers have under 0.1, and those in one room over 0.5.
LEAST_WINDOWS = 4
FAINT = 1 / 64  # of the mean power: a window below it is a pause
ANGLES = np.radians(np.arange(-45, 45))


class Independence(NamedTuple):
    """One of each per output."""

    gaussian: Mask
    mixed: Mask  # with another output, or with a direction that was left out
    echoing: Mask  # it is one of the most outputs, which all hear the same sound

    @property
    def separated(self) -> Mask:
        """One Gaussian source is whatever the others leave; two or more can be told apart by nothing."""
        return ~self.mixed & ~self.echoing & (~self.gaussian | (self.gaussian.sum() == 1))


def examined(windows: NDArray[np.floating], unmixing: Floats) -> Independence:
    """`windows` are runs of consecutive samples, in steps of the integers. A row of `unmixing` may be empty."""
    samples = windows.reshape(-1, windows.shape[2]).astype(np.float64)
    samples -= samples.mean(axis=0)
    outputs, found = samples @ unmixing.T, np.zeros((3, len(unmixing)), bool)
    if (live := outputs.any(axis=0)).any():
        outputs = outputs[:, live] / outputs[:, live].std(axis=0)
        found[0, live] = _gaussian(outputs)
        found[1, live] = _leakage(np.c_[outputs, _left_out(samples, outputs)])[: live.sum()] > TOLERATED_LEAKAGE
        found[2, live] = _echoing(outputs.reshape(*windows.shape[:2], -1))
    return Independence(found[0], found[1] & ~found[0], found[2])


def _gaussian(outputs: Floats) -> Mask:
    squares, rows = np.square(outputs), len(outputs)
    flat = np.abs(np.mean(squares * squares, axis=0) - 3) <= max(LEAST_KURTOSIS, 4 * np.sqrt(24 / rows))
    return np.asarray(flat & (np.abs(np.mean(squares * outputs, axis=0)) <= max(LEAST_SKEW, 4 * np.sqrt(6 / rows))))


def _left_out(samples: Floats, outputs: Floats) -> Floats:
    """The strongest directions of what the outputs do not explain, at unit variance."""
    if not outputs.shape[1] < samples.shape[1] <= WIDEST:
        return outputs[:, :0]
    rest = samples - outputs @ np.linalg.lstsq(outputs.T @ outputs, outputs.T @ samples)[0]
    values, axes = np.linalg.eigh(rest.T @ rest / len(rest))
    kept = np.flatnonzero(values > NOISE)[-MOST_LEFT_OUT:]
    return np.asarray(rest @ (axes[:, kept] / np.sqrt(values[kept])))


def _leakage(outputs: Floats) -> Floats:
    """The share of each output's power that belongs to others, by Comon's contrast on each pair of them."""
    values, axes = np.linalg.eigh(outputs.T @ outputs / len(outputs))
    y = outputs @ (axes / np.sqrt(np.maximum(values, 1e-9)) @ axes.T)  # white, and as near to the outputs as can be
    squares, identity = np.square(y), np.eye(y.shape[1])
    k21, k31 = squares.T @ y / len(y), (squares * y).T @ y / len(y) - 3 * identity
    k22, k3, k4 = squares.T @ squares / len(y) - 1, np.diag(k21), np.diag(k31)

    def contrast(angle: float) -> Floats:
        """Of output i, turned toward output j. The weights make each cumulant's sampling error 1 / rows."""
        c, s = np.cos(angle), np.sin(angle)
        skew = c**3 * k3[:, None] + 3 * c * s * (c * k21 + s * k21.T) + s**3 * k3
        kurtosis = c**4 * k4[:, None] + 4 * c * s * (c * c * k31 + s * s * k31.T) + 6 * (c * s) ** 2 * k22 + s**4 * k4
        return np.asarray(np.square(skew) / 6 + np.square(kurtosis) / 24)

    best, turn = np.zeros((2, *identity.shape))
    for angle in ANGLES:
        both = contrast(angle) + contrast(-angle).T
        best, turn = np.maximum(best, both), np.where(both > best, angle, turn)
    gain = best - contrast(0) - contrast(0).T
    cross = (np.square(k21) + np.square(k21.T)) / 2 + (np.square(k31) + np.square(k31.T)) / 6 + np.square(k22) / 4
    real = (gain > EXPLAINED * cross) & (gain * len(y) > CHANCE) & (identity == 0)
    return np.asarray(np.sum(np.square(np.sin(turn)) * real, axis=1))


def _echoing(windows: Floats) -> Mask:
    """A few outputs may well be one source, as the three of a heart are. Most of them are a mixture that stayed."""
    _, length, size = windows.shape
    powers = np.mean(np.square(windows), axis=(1, 2))
    heard = powers > FAINT * powers.mean()
    if size < 2 or heard.sum() < LEAST_WINDOWS:
        return np.zeros(size, bool)
    # A change of the level of all sources together ties none to another.
    levelled = windows[heard] / np.sqrt(powers[heard])[:, None, None]
    spectra = np.abs(np.fft.rfft(levelled * np.hanning(length + 2)[1:-1, None], axis=1))
    changes = (spectra - spectra.mean(axis=0)).reshape(-1, size)
    # A steady source hardly changes, and what little it does is then the others' crosstalk.
    sizes = np.sqrt(np.sum(np.square(changes), axis=0) + FAINT * np.sum(np.square(spectra), axis=(0, 1)))
    ties = changes.T @ changes / np.maximum(np.outer(sizes, sizes), np.finfo(float).tiny)
    groups = connected_components(ties > TIED, directed=False)[1]
    return np.asarray(np.bincount(groups)[groups] > size / 2)
