"""A lane's second sweep: subtract and update, one weight per clock."""

from typing import Any

from amaranth import Cat, Mux, Signal, signed
from amaranth.lib.wiring import In, Out

from hebbcore.spec import formats as f
from hebbcore.spec.design import Design

from .arithmetic import add_rounded, overflows, saturate, shift_right
from .fabric import Fabric
from .multiplier import multiply
from .pipeline import Block, Pipeline, Tap
from .rules import RULES

HARD_OPERAND_BITS = 16


def fine_bits(design: Design, fabric: Fabric) -> int:
    """How many low bits of the attenuation the row applies to its factor, to spare every lane a rank of its shifter.

    A hard multiplier has operand bits to spare for it.
    """
    return 0 if fabric.soft_updates else (HARD_OPERAND_BITS - design.update_bits + 1).bit_length() - 1


def factor_bits(design: Design, fabric: Fabric) -> int:
    return design.update_bits + (1 << fine_bits(design, fabric)) - 1


class Lane(Block):
    """`after = before - y * w`, and `weight = Cat(low, w) + (factor * u >> attenuation)`.

    `times` gives the cycle in which each port is read or valid; `y` is read in cycle zero.
    While `load` is high, `weight` is `data` one cycle later.
    """

    load: Signal
    data: Signal
    w: Signal
    low: Signal
    after: Signal
    weight: Signal
    saturated: Signal

    def __init__(self, design: Design, fabric: Fabric) -> None:
        bits, fine = design.data_bits, fine_bits(design, fabric)
        super().__init__(
            {
                "y": In(signed(bits)),
                "blend": In(signed(design.update_bits)),
                "factor": In(signed(factor_bits(design, fabric))),
                "attenuation": In(f.ATTENUATION_BITS - fine),
                "before": In(signed(bits)),
                "w": In(signed(bits)),
                "low": In(design.weight_bits - bits),
                "load": In(1),
                "data": In(design.weight_bits),
                "after": Out(signed(bits)),
                "weight": Out(design.weight_bits),
                "saturated": Out(1),
            }
        )
        pipe = Pipeline(self.m, fabric.fast)
        soft = fabric.soft_updates
        taps = {name: Tap(getattr(self, name)) for name in ("y", "before", "w", "low")}
        losses = []

        def scalar(name: str, time: int) -> Tap:
            """A row's scalar, fetched early enough to be ready at `time`."""
            taps[name] = Tap(getattr(self, name), time - fabric.fast)
            return pipe.repeat(f"own_{name}", taps[name])

        def multiplier(name: str, time: int) -> Tap:
            """A narrow multiplier's scalar. The one in logic begins with a register of its own."""
            if not soft:
                return scalar(name, time)
            taps[name] = Tap(getattr(self, name), time - 1)
            return taps[name]

        def narrow(name: str, exact: Tap) -> Tap:
            losses.append(pipe.step(f"{name}_lost", lambda value: overflows(value, bits), exact))
            return pipe.step(name, lambda value: saturate(value, bits), exact)

        y = scalar("y", int(fabric.fast))
        scaled = multiply(pipe, "scaled", taps["w"], y)
        if RULES[design.rule].blend:
            blended = multiply(pipe, "blended", taps["before"], multiplier("blend", scaled.time - 1), soft)
        exact = pipe.step(
            "exact", lambda r, p: add_rounded(r, p, bits - 2 - f.COARSE, subtract=True), taps["before"], scaled
        )
        u = taps["after"] = narrow("residual", exact)
        if RULES[design.rule].blend:
            u = narrow("u", pipe.step("exact_u", lambda r, p: add_rounded(r, p, design.update_bits - 2), u, blended))

        product = multiply(pipe, "product", u, multiplier("factor", u.time), soft)
        # The factor comes shifted left by all the fine bits, less those that attenuate. One more bit is kept, to round.
        drop = f.update_drop(bits, design.weight_bits, design.update_bits) + (1 << fine) - 1 - 1
        aligned = Tap(product.value.shift_right(drop), product.time)
        attenuation = scalar("attenuation", product.time)
        change = shift_right(pipe, "change", aligned, attenuation, len(aligned.value), 1 + soft, 1 << fine)
        moved = pipe.step(
            "moved", lambda w, low, by: add_rounded(Cat(low, w).as_signed(), by, 1), taps["w"], taps["low"], change
        )
        losses.append(Tap(overflows(moved.value, design.weight_bits), moved.time))
        taps["weight"] = pipe.step("stored", lambda value: self._store(value, design.weight_bits), moved)
        taps["saturated"] = pipe.step("lost", lambda *flags: Cat(flags).any(), *losses)

        self.times: dict[str, int] = {name: tap.time for name, tap in taps.items()}
        for name in ("after", "weight", "saturated"):
            self.m.d.comb += getattr(self, name).eq(taps[name].value)

    def _store(self, moved: Any, bits: int) -> Any:
        """Choose between the sum, its two limits and `data` with two selects, which makes one LUT per bit."""
        limited, other = Signal(), Signal()
        self.m.d.comb += [
            limited.eq(overflows(moved, bits) & ~self.load),
            other.eq(self.load | (limited & ~moved[-1])),
        ]
        body = Mux(limited, Mux(other, (1 << (bits - 1)) - 1, 0), Mux(other, self.data[:-1], moved[: bits - 1]))
        return Cat(body, Mux(self.load, self.data[-1], moved[-1]))
