import pytest
from amaranth.sim import Simulator

from hebbcore.hdl.link.packer import Packer


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5])
def test_values_fill_beats_in_order_and_zeros_fill_the_vector(width):
    packer, inputs, seen = Packer(8, width, 3), width + 1, []
    vectors = [list(range(first, first + inputs)) for first in (1, -20)]

    async def source(ctx):
        ctx.set(packer.inputs, inputs)
        for value in (value for vector in vectors for value in vector):
            ctx.set(packer.i.payload, value)
            ctx.set(packer.i.valid, 1)
            await ctx.tick().until(packer.i.ready)
        ctx.set(packer.i.valid, 0)

    async def sink(ctx):
        ctx.set(packer.o.ready, 1)
        for _ in range(300):
            _, _, valid, beat = await ctx.tick().sample(packer.o.valid, packer.o.payload)
            seen.extend(beat if valid else [])

    simulator = Simulator(packer)
    simulator.add_clock(1e-6)
    simulator.add_testbench(source, background=True)
    simulator.add_testbench(sink)
    simulator.run()
    assert seen == [value for vector in vectors for value in vector + [0] * (3 * width - inputs)]
