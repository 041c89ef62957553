"""The design that a hardware command names, and the model that is to be baked into it."""

import logging
from argparse import Namespace
from dataclasses import replace
from typing import Any

from hebbcore.spec.design import CAPABILITIES, Design
from hebbcore.spec.errors import DesignError
from hebbcore.spec.image import Image

log = logging.getLogger("hebbcore")

BAKING_OPTIONS = ("counts", "frozen", "outputs")


def named_design(arguments: Namespace) -> tuple[Design, Image | None]:
    """A model stands for its own design. A design gains the capabilities that its model needs."""
    given = {name: value for name in BAKING_OPTIONS if (value := getattr(arguments, name))}
    is_model = arguments.design.suffix.lower() == ".npz"
    if is_model and arguments.model:
        raise DesignError(f"{arguments.design} is a model already; with --model, name a design file")
    design = None if is_model else Design.load(arguments.design)
    if design and not arguments.model:
        if given:
            raise DesignError(f"--{next(iter(given))} is about a baked model; name one with --model")
        return design, None

    from ..baking import bake
    from ..loading import load

    image, quantiser = bake(load(arguments.model or arguments.design), **given)
    unit = "a column's standard deviation" if (quantiser.scale != 1).any() else "a unit of the data"
    log.info(
        "the core takes %g counts for a unit of the data, and works in %g for %s",
        given.get("counts", 1),
        quantiser.gain,
        unit,
    )
    needed: dict[str, Any] = {name: True for name in CAPABILITIES if getattr(image.design, name)}
    return replace(design or image.design, **needed), image
