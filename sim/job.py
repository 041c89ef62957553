"""What the runner and the bench pass to each other, through files in the simulator's private folder."""

from dataclasses import dataclass

from hebbcore.spec.design import Design

from .script import Step

JOB_FILE, RESULT_FILE, PROGRESS_FILE = "job.pickle", "result.pickle", "progress"


@dataclass(frozen=True)
class Job:
    design: Design
    steps: list[Step]
    width: int
    period: int
    latency: int
    seed: int


@dataclass
class Result:
    """What was compared before the end or the first mismatch, and the timing of the last stream without stalls."""

    mismatch: str | None = None
    samples: int = 0
    words: int = 0
    weights: int = 0
    cycles_per_sample: float | None = None
    latency: int | None = None
