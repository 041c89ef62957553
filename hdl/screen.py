"""Screening: which samples are silence or outliers, judged against the level of the stream so far."""

from typing import Any

from amaranth import Module, Mux, Signal

from hebbcore.spec import formats as f
from hebbcore.spec.formats import Verdict

from .pipeline import Pipeline, Tap


class Screen:
    """Gives the verdict on a sample's `size` at `verdict.time`; a later pulse on `commit` lets it move the level.

    `restart` says that outliers have become the rule, so that the schedule must begin again.
    """

    def __init__(
        self, m: Module, fast: bool, progress: dict[str, Signal], size: Tap, clipped: Any, screen: Any, commit: Any
    ) -> None:
        pipe = Pipeline(m, fast)
        level, pressure, was_hushed = progress["level"], progress["pressure"], progress["hushed"]
        excess = pipe.step("excess", lambda value: value - level, size)
        above = pipe.step("above", lambda value: value > 0, excess)
        hushed = pipe.step("is_hushed", lambda value: value <= -f.QUIET_MARGIN, excess)
        outlier = pipe.step("outlier", lambda value: screen & (value > f.OUTLIER_MARGIN), excess)
        full, empty = Signal(reset_less=True), Signal(reset_less=True)
        m.d.sync += [full.eq(pressure >= f.PRESSURE_FULL), empty.eq(pressure == 0)]

        def judge(far_above: Any, far_below: Any) -> Any:
            calm = Mux(screen & far_below & was_hushed, Verdict.QUIET, Verdict.ORDINARY)
            return Mux(clipped, Verdict.CLIPPED, Mux(far_above, Verdict.OUTLIER, calm))

        self.verdict = pipe.step("verdict", judge, outlier, hushed)
        self.restart = pipe.step("restart", lambda far_above: far_above & full & ~clipped, outlier).value
        with m.If(commit & ~clipped):
            m.d.sync += was_hushed.eq(hushed.value)
            with m.If(above.value & full):
                m.d.sync += level.eq(level + 1)
            with m.Elif(above.value | ~empty):
                m.d.sync += pressure.eq(pressure + Mux(above.value, f.PRESSURE_STEP, -1))
