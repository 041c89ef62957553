"""The bit-exact core, one sample and one row at a time."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hebbcore.spec import formats as f
from hebbcore.spec.files import source_digest
from hebbcore.spec.state import COUNTS, Ints

from . import front, rate, sweeps
from .arithmetic import Narrow, Widths, round_shift, saturate
from .jit import bit_length
from .rules import RULES

SATURATIONS = COUNTS.index("saturations")
WORK_VECTORS = 4


class Registers(NamedTuple):
    """The settings, and what the number of inputs implies."""

    learn: bool
    screen: bool
    horizon: int
    block: int
    headroom: int
    spare_bits: int
    first_rate: int


@cache
def compiled(rule: str, widths: Widths) -> Callable[..., None]:
    """The core's loop for one rule and one set of word lengths."""
    direction = RULES[rule].direction
    data_bits, weight_bits, update_bits = widths.data, widths.weight, widths.update
    update_drop = f.update_drop(data_bits, weight_bits, update_bits)
    residual_drop = f.residual_drop(data_bits)
    # Numba's disk cache sees edits to this file and to the variables that `run` closes over, and no others.
    sources = source_digest("golden", "spec")

    def run(
        registers: Registers,
        weights: Narrow,
        state: tuple[Ints, ...],
        samples: NDArray[np.int32],
        order: Ints,
        words: NDArray[np.uint32],
        centred: Ints,
        work: Narrow,
    ) -> None:
        assert sources
        power, mean, previous, progress, counts = state
        before, after, w, scratch = work[0], work[1], work[2], work[3]
        for t in range(len(order)):
            length, step, clipped = front.centre(samples[order[t]], mean, previous, centred, widths)
            verdict = front.CLIPPED
            if not clipped:
                verdict = front.judge(length, step, progress, registers.learn, registers.screen)
            if verdict == front.SETTLING:
                front.follow_mean(mean, centred, 0)
                verdict = front.OUTLIER
            elif verdict != front.ORDINARY:
                counts[verdict - 1] += 1
            exponent = length + registers.spare_bits
            for i in range(len(centred)):
                before[i] = round_shift(centred[i], exponent - (data_bits - 1))

            learning = registers.learn and verdict == front.ORDINARY
            gain, halve = 0, False
            if learning:
                first, lag, gain, halve = front.advance(
                    progress, registers.horizon, registers.block, registers.first_rate
                )
                front.follow_mean(mean, centred, lag)
                learning = not first

            for j in range(len(weights)):
                row = weights[j]
                total, bits = sweeps.project(row, before, w, widths)
                exact = round_shift(total, data_bits - 2 + f.COARSE)
                y = saturate(exact, data_bits)
                sweeps.copy(before, after)
                lost = sweeps.add_scaled(after, -1, y, w, data_bits - 2 - f.COARSE, data_bits) or y != exact
                if learning:
                    mantissa, length = rate.normalise(y, widths)
                    reach = bit_length(bits) + registers.headroom
                    attenuation = rate.attenuation(power[j], length, exponent, gain, reach, widths)
                    power[j] = rate.add_square(power[j], mantissa, length + exponent, halve, widths)
                    u, lost_in_rule = direction(w, before, after, scratch, widths)
                    lost |= lost_in_rule
                    if attenuation >> f.ATTENUATION_BITS == 0:
                        lost |= sweeps.add_scaled(row, +1, mantissa, u, update_drop + attenuation, weight_bits)
                counts[SATURATIONS] += lost
                if len(words):
                    words[t, j] = ((((y << f.VERDICT_BITS) | verdict) << f.EXPONENT_BITS) | exponent) & 0xFFFFFFFF
                before, after = after, before
            if len(words):
                words[t, -1] = min(round_shift(sweeps.dot(before, before), residual_drop), 0xFFFFFFFF)

    # Without Numba's runtime, taking a row of an array costs no reference count.
    options: dict[str, Any] = {"cache": True, "nogil": True, "_nrt": False}
    return njit(run, **options)
