"""The front end: centring, one exponent per vector, screening, and the annealing schedule."""

from hebbcore.spec import formats as f
from hebbcore.spec.state import PROGRESS, Ints

from .arithmetic import Widths, magnitude, round_shift
from .jit import bit_length, inlined

LEVEL, PRESSURE, HUSHED, BLOCKS, POSITION = range(len(PROGRESS))
ORDINARY, QUIET, OUTLIER, CLIPPED = map(int, f.Verdict)
SETTLING = -1  # an outlier that restarts the schedule: reported as an outlier, but not counted as one


@inlined
def centre(sample: Ints, mean: Ints, previous: Ints, centred: Ints, widths: Widths) -> tuple[int, int, bool]:
    """Fill `centred`. Return its bit length, that of the step from the last sample, and whether it is clipped."""
    rail = (1 << (widths.input - 1)) - 1
    distance = step = 0
    clipped = False
    for i in range(len(sample)):
        value = int(sample[i])
        centred[i] = (value << f.CENTRED_FRACTION) - (mean[i] >> (f.MEAN_FRACTION - f.CENTRED_FRACTION))
        distance |= magnitude(centred[i])
        step |= magnitude(value - previous[i])
        clipped |= magnitude(value) == rail
        previous[i] = value
    return bit_length(distance), bit_length(step), clipped


@inlined
def judge(length: int, step: int, progress: Ints, learn: bool, screen: bool) -> int:
    """Give the verdict on an unclipped sample and, while learning, follow the stream's level."""
    excess = length - progress[LEVEL]
    margin = f.QUIET_MARGIN if excess <= -f.NEAR_MARGIN else f.STUCK_MARGIN
    hushed = step == 0 or step + f.CENTRED_FRACTION <= progress[LEVEL] - margin
    verdict = ORDINARY
    if screen and excess > f.OUTLIER_MARGIN:
        verdict = OUTLIER
    elif screen and hushed and progress[HUSHED]:
        verdict = QUIET
    if learn:
        progress[HUSHED] = hushed
    if learn and not hushed:
        if excess <= 0:
            progress[PRESSURE] = max(progress[PRESSURE] - 1, 0)
        elif progress[PRESSURE] < f.PRESSURE_FULL:
            progress[PRESSURE] += f.PRESSURE_STEP
        else:
            progress[LEVEL] += 1
            if verdict == OUTLIER:
                progress[BLOCKS] = progress[POSITION] = 0
                verdict = SETTLING
    return verdict


@inlined
def follow_mean(mean: Ints, centred: Ints, lag: int) -> None:
    for i in range(len(mean)):
        mean[i] += round_shift(centred[i], lag - (f.MEAN_FRACTION - f.CENTRED_FRACTION))


@inlined
def advance(progress: Ints, horizon: int, block: int, first_rate: int) -> tuple[bool, int, int, bool]:
    """Take one step of the schedule. Return: is it the first, the mean's lag, the gain, does a block end."""
    blocks, position = progress[BLOCKS], progress[POSITION]
    first = blocks == 0 and position == 0
    octave = min(blocks >> f.OCTAVE_BITS, block, f.LONGEST_BLOCK)
    lag = 0 if first else min(octave + f.MEAN_LAG, f.SLOWEST_MEAN)
    gain = min(octave - first_rate, max(horizon - blocks, 0) >> f.BOOST_BITS)
    ends = ~position & ((1 << octave) - 1) == 0
    progress[POSITION] = 0 if ends else position + 1
    progress[BLOCKS] = min(blocks + ends, (1 << f.BLOCKS_BITS) - 1)
    return first, lag, gain, ends
