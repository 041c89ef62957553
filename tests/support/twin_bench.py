"""A cocotb bench that gives noise to a design, and demands that its ports `found` and `expected` agree."""

import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge

WARM_UP, CYCLES = 400, 1500  # until every word in use has been written


@cocotb.test()
async def both_bodies_agree(dut):
    rng, seen = random.Random(0), set()
    dut.rst.value = 0
    dut.noise.value = 0
    Clock(dut.clk, 10, "ns").start()
    for cycle in range(CYCLES):
        await FallingEdge(dut.clk)
        extreme = rng.choice([1 << 15 | 1 << 47, 1 << 17 | 1 << 49])  # the most negative operands
        dut.noise.value = extreme if cycle % 50 == 0 else rng.getrandbits(len(dut.noise))
        if cycle > WARM_UP:
            assert int(dut.found.value) == int(dut.expected.value)
            seen.add(int(dut.found.value))
    assert len(seen) > (CYCLES - WARM_UP) * 0.9
