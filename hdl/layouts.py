"""The records that travel between the core's blocks."""

from amaranth import Shape, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hebbcore.spec import formats as f
from hebbcore.spec import state
from hebbcore.spec.design import LIMITS
from hebbcore.spec.registers import ADDRESS_BITS, CORE, Plane

HEADROOM = range(f.headroom(LIMITS["inputs"][1]) + 1)

# The registers that steer the front end, and what the number of inputs implies.
SETTINGS = data.StructLayout(
    {
        **{name: CORE[name].bits for name in ("learn", "screen", "horizon", "block")},
        "spare_bits": HEADROOM,
        "first_rate": range(f.first_rate(LIMITS["inputs"][1]) + 1),
    }
)
PROGRESS = data.StructLayout(state.PROGRESS)
PROGRESS_LOADS = data.StructLayout(dict.fromkeys(state.PROGRESS, 1))

# What the front end found out about a sample.
SAMPLE = data.StructLayout(
    {
        "exponent": f.EXPONENT_BITS,
        "verdict": f.VERDICT_BITS,
        "learning": 1,
        "halve": 1,
        "gain": signed(f.GAIN_BITS),
    }
)

# The register bus. A request stays as it is until `done` pulses; `r_data` then holds until the next request.
BUS = wiring.Signature(
    {
        "valid": Out(1),
        "address": Out(ADDRESS_BITS),
        "write": Out(1),
        "w_data": Out(f.WORD_BITS),
        "done": In(1),
        "r_data": In(f.WORD_BITS),
    }
)


def vector(bits: int, length: int) -> data.ArrayLayout:
    return data.ArrayLayout(signed(bits), length)


def job(rows: int, tickets: int) -> data.StructLayout:
    """One row's work on one sample. The ticket says where the sample's outputs are kept."""
    return data.StructLayout({"sample": SAMPLE, "row": range(rows), "ticket": range(tickets)})


def access(rows: int, lanes: int, words: int) -> data.StructLayout:
    """A visit to one word of the state. While it is `active` the pipelines are empty and their RAMs obey it."""
    return data.StructLayout(
        {
            "active": 1,
            "read": 1,
            "write": 1,
            "plane": Shape.cast(Plane),
            "row": range(rows),
            "lane": range(lanes),
            "address": range(words),
            "data": f.WORD_BITS,
        }
    )
