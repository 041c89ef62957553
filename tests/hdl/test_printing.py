"""Users read the Verilog. That it computes the right bits is shown by simulating it."""

from amaranth import Cat, Module, Signal

from hebbcore.hdl import verilog


def test_neighbouring_bits_are_printed_as_slices_and_repeated_ones_once():
    m, a, b, joined = Module(), Signal(8, name="a"), Signal(8, name="b"), Signal(15, name="joined")
    m.d.comb += joined.eq(Cat(a[1:5], b, a[7].replicate(3)))
    assert "assign joined = {{3{a[7]}}, b, a[4:1]};" in verilog.convert(m, "top", [a, b, joined])


def test_a_long_line_goes_on_further_in():
    m, parts, joined = Module(), [Signal(name=f"part_{n}") for n in range(30)], Signal(30, name="joined")
    m.d.comb += joined.eq(Cat(parts))
    first, *rest = verilog.convert(m, "top", [*parts, joined]).partition("\n  assign ")[2].split(";")[0].splitlines()
    assert len(first) < 120 and rest and all(line.startswith("    part_") for line in rest)
