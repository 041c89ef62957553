"""What a design will use of a chip, without building it. Multipliers and RAMs are exact; LUTs are a fitted estimate."""

from typing import NamedTuple

from hebbcore.hdl.fabric import Fabric
from hebbcore.hdl.link.mailbox import SYMBOL
from hebbcore.hdl.rules import RULES
from hebbcore.hdl.timing import Timing
from hebbcore.spec import formats as f
from hebbcore.spec.design import Design
from hebbcore.spec.protocol import SLOT_BITS, SLOTS_BITS

from .family import Family, RamShape, Resources


class Sizes(NamedTuple):
    """How many there are of each thing that takes LUTs, relative to the default word lengths."""

    cores: float
    fronts: float
    elements: float
    lanes: float
    blends: float
    soft_multipliers: float


def replay_ram(timing: Timing, rows: int) -> RamShape:
    return RamShape(timing.width * timing.fold.design.input_bits, rows * timing.beats, single_port=True)


def rams(timing: Timing) -> list[RamShape]:
    """Every memory of a board's gateware but the replay memory."""
    fold, design, ring = timing.fold, timing.fold.design, timing.ring
    element = [
        RamShape(design.data_bits, ring.period, fold.lanes),
        RamShape(design.weight_bits - design.data_bits, ring.period, fold.lanes),
        *[RamShape(design.data_bits, ring.waiting_depth(timing.latencies), fold.lanes)] * 2,
        RamShape(f.WORD_BITS, fold.row_words),
        RamShape(f.WORD_BITS, fold.row_words * fold.tickets),
    ]
    front = [
        RamShape(design.input_bits, timing.beats, 2 * timing.width),
        RamShape(f.MEAN_FRACTION, timing.beats, timing.width),
    ]
    mailbox = RamShape(SYMBOL.size, 1 << (SLOT_BITS + SLOTS_BITS), single_port=True)
    return [*element * fold.pes, *front, RamShape(design.data_bits, fold.chunks, fold.lanes), mailbox, mailbox]


def sizes(timing: Timing) -> Sizes:
    fold, design, fabric = timing.fold, timing.fold.design, timing.fold.fabric
    lanes, blend = fold.pes * fold.lanes, RULES[design.rule].blend is not None
    word = (design.data_bits + design.weight_bits) / 48
    narrow = lanes * (1 + blend) * fabric.soft_updates + fold.pes * fabric.soft_squares / 3
    return Sizes(
        cores=1,
        fronts=timing.width * (design.input_bits + 8) / 32,
        elements=fold.pes,
        lanes=lanes * word,
        blends=lanes * blend * design.data_bits / 16,
        soft_multipliers=narrow * design.data_bits * design.update_bits / 128,
    )


def multipliers(design: Design, fabric: Fabric, pes: int, lanes: int) -> int:
    """Each lane subtracts with one; each term of its update has a dot product and a narrow multiply."""
    terms = 1 + (RULES[design.rule].blend is not None)
    return pes * (lanes * (1 + terms + terms * (not fabric.soft_updates)) + (not fabric.soft_squares))


def resources(timing: Timing, family: Family, replay_rows: int) -> Resources:
    fold = timing.fold
    logic = Resources(
        luts=round(sum(cost * count for cost, count in zip(family.lut_costs, sizes(timing), strict=True))),
        multipliers=multipliers(fold.design, fold.fabric, fold.pes, fold.lanes),
        block_rams=0,
    )
    costs = [family.ram_cost(ram) for ram in (*rams(timing), replay_ram(timing, replay_rows))]
    return Resources(*map(sum, zip(logic, *costs, strict=True)))
