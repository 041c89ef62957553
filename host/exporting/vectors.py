"""What the exported bench gives a core, and what the golden model says must come of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebbcore.spec import formats as f
from hebbcore.spec import planes
from hebbcore.spec.design import Design
from hebbcore.spec.image import Image
from hebbcore.spec.sequences import initial_weights
from hebbcore.spec.state import Settings, State

from ..board import connect

CYCLES, SAMPLES = 12_000, (12, 96)  # of the stream, roughly; at least and at most
MOST_WEIGHTS = 256  # that are read back


class Vectors(NamedTuple):
    samples: NDArray[np.int64]
    words: NDArray[np.uint32]
    weights: NDArray[np.uint32]

    def text(self) -> str:
        """For `$readmemh`."""
        return "".join(f"{word:08x}\n" for word in np.concatenate([part.astype(np.uint32) for part in self], axis=None))


def vectors(built: Design, image: Image | None, period: int) -> Vectors:
    """The bench turns screening off, so that a new core learns from its first samples on."""
    image = image or Image(built, Settings(), State.initial(built))
    design, state, rail = image.design, image.state, f.rail(built.input_bits)
    count = int(np.clip(CYCLES // period, *SAMPLES))
    # The core's own noise is the same on every machine, which NumPy does not promise of its generators.
    noise = initial_weights(1, count, design.inputs + 1, f.WORD_BITS)
    noise = (noise[:, 1:] + noise[:, :1]) / np.abs(noise).max()
    spread = 2.0 ** (state["level"] - f.CENTRED_FRACTION - 2) if state["level"] else rail / 8
    samples = (state.mean >> f.MEAN_FRACTION) + noise * spread
    if design.calibrate:
        samples = state.input_offsets + np.ldexp(samples, -(state.input_gains >> f.INPUT_GAIN_FRACTION))
    whole = np.clip(np.rint(samples), -rail, rail).astype(np.int64)
    with connect("golden", design) as core:
        core.write_state(state)
        core.configure(replace(image.settings, screen=False))
        words = core.process(whole).words
        return Vectors(
            whole, words, planes.to_words(core.read_state(), built)[: built.rows * built.columns][:MOST_WEIGHTS]
        )
