"""A row's first sweep, and the scalars that come of it. A rule adds its own with the methods here."""

import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from amaranth import Const, Mux, signed

from hebbcore.spec import formats as f

from .arithmetic import bit_length, magnitude, overflows, saturate
from .fold import Fold
from .multiplier import multiply
from .pipeline import Pipeline, Tap
from .rate import Rate

if TYPE_CHECKING:
    from .rules.base import Rule


@dataclass(frozen=True)
class Pipelines:
    jobs: Pipeline  # a step for each row
    stream: Pipeline  # a step for each chunk
    second: Pipeline  # likewise, for what there is one of for each lane of the second matrix


class Row:
    """`vectors` hold a chunk of each of the row's operands. `job` says which row it is, of which sample.

    While `squaring`, the sum is to be rounded as a squared residual. `scalars` are for the lanes. Saturation is in
    `lost`, and in `losses` if it counts only while the row learns.
    """

    def __init__(
        self,
        pipes: Pipelines,
        fold: Fold,
        rule: "Rule",
        vectors: dict[str, list[Tap]],
        job: Tap,
        used: Tap,
        squaring: Tap,
        headroom: Any,
    ) -> None:
        self.pipes, self.jobs, self.fold, self.design = pipes, pipes.jobs, fold, fold.design
        self.vectors, self.job = vectors, job
        self.scalars: dict[str, Tap] = {}
        self.losses: list[Tap] = []
        jobs, bits = pipes.jobs, fold.design.data_bits

        term = rule.project(self, self.products("total", *rule.projects))
        drop = bits - 2 + f.COARSE
        # The sum starts from half of what will be dropped, which rounds it.
        start = Mux(jobs.at(squaring, term.time), 1 << f.residual_drop(bits) >> 1, 1 << drop >> 1)
        self.total = self._sum("total", term, start)
        exact = Tap(self.total.value.shift_right(drop), self.total.time)
        self.y = jobs.step("y", lambda value, on: Mux(on, saturate(value, bits), 0), exact, used, hold=True)
        self.lost = jobs.step("y_lost", lambda value, on: on & overflows(value, bits), exact, used, hold=True)

        magnitudes = [Tap(magnitude(tap.value), tap.time) for tap in vectors[rule.projects[1]]]
        any_bits = pipes.stream.tree("any_bits", operator.or_, magnitudes, fan_in=3, optional=True)
        all_bits = jobs.accumulate("all_bits", bits - 1, operator.or_, 0, any_bits)
        length = jobs.step("reach_length", bit_length, all_bits, hold=True)
        self.sample = Tap(jobs.held(job, self.y.time - 1).sample, self.y.time - 1, fold.chunks)
        own_y = jobs.repeat("own_y", self.y)
        self.rate = Rate(jobs, fold.design, fold.fabric, rule, own_y, length, headroom, self.sample)
        self.scalars |= {"y": self.y, "y_factor": self.rate.factor, "y_attenuation": self.rate.attenuation}
        rule.scalars(self)

    def products(self, name: str, a: str, b: str) -> Tap:
        """One chunk's part of the dot product of two vectors."""
        pipe = self.pipes.second if a == "v" else self.pipes.stream
        pairs = enumerate(zip(self.vectors[a], self.vectors[b], strict=True))
        pipe.cost["logic"] += 2 * self.design.data_bits * (len(self.vectors[a]) == 1)  # a probe has no tree to count
        return pipe.tree(f"{name}_tree", operator.add, [multiply(pipe, f"{name}_{n}", x, y) for n, (x, y) in pairs])

    def dot(self, name: str, a: str, b: str) -> Tap:
        return self._sum(name, self.products(name, a, b), 0)

    def narrow(self, name: str, exact: Tap, bits: int) -> Tap:
        self.losses.append(self.jobs.step(f"{name}_lost", lambda value: overflows(value, bits), exact))
        return self.jobs.step(name, lambda value: saturate(value, bits), exact, hold=True)

    def step(self, name: str, value: Tap, slowness: Tap | None = None) -> None:
        """Let the lanes `learn` by the rate times `value`, which is in the steps of y."""
        factor, attenuation = self.rate.step(name, value, slowness or self.rate.slowness)
        self.scalars |= {f"{name}_factor": factor, f"{name}_attenuation": attenuation}

    def correct(self, other: str, own: Tap | None = None) -> None:
        """Once a batch, let the lanes step toward unit length; or, unless `own`, take away the part along `other`."""
        jobs, bits = self.jobs, self.design.data_bits
        overlap = self.dot("overlap", "w", other)
        one, drop = 1 << 2 * (bits - 2), bits - 3

        def twice(value: Any, mine: Any) -> Any:
            """Twice the factor: what the squared length lacks of one, or minus twice the overlap. Then round."""
            half = 1 << drop >> 1
            return (Mux(mine, one + half, half) - Mux(mine, value, value.shift_left(1))).shift_right(drop)

        exact = jobs.step("correction_exact", twice, overlap, own or Tap(Const(1), overlap.time))
        self.scalars["correction"] = jobs.step(
            "correction",
            lambda value, s: Mux(s.applies if self.design.batch > 1 else 1, saturate(value, bits), 0),
            exact,
            self.sample,
            hold=True,
        )

    def _sum(self, name: str, term: Tap, start: Any) -> Tap:
        wider = f.COARSE + 1 if "outputs" in self.vectors else 0
        shape = signed(2 * self.design.data_bits + self.design.inputs.bit_length() + wider)
        return self.jobs.accumulate(name, shape, operator.add, start, term)
