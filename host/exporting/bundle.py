# amaranth: UnusedElaboratable=no
"""Every file of an exported core. All that they say of registers and formats comes from `spec`."""

import hashlib
import re
from dataclasses import replace
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hebbcore.boards.tuning import TUNINGS
from hebbcore.hdl import verilog
from hebbcore.hdl.printing.names import KEYWORDS
from hebbcore.hdl.standalone import StandAlone
from hebbcore.hdl.standalone.gate import start_cycles
from hebbcore.hdl.standalone.intake import SLOTS
from hebbcore.hdl.standalone.ports import wrapped
from hebbcore.hdl.timing import cost
from hebbcore.spec import formats, planes, registers
from hebbcore.spec.design import Design, check_choice
from hebbcore.spec.errors import DesignError
from hebbcore.spec.image import Image, loaded_words
from hebbcore.spec.outputs import Biases
from hebbcore.spec.rules import RULES
from hebbcore.spec.state import lacking

from .vectors import vectors

TEMPLATES = (".h", "_registers.md", "_datasheet.md", ".core", ".vlt", "_tb.v")  # what follows the name


def generate(
    design: Design,
    image: Image | None = None,
    *,
    name: str | None = None,
    family: str = "neutral",
    bus: str = "axi",
    values_per_beat: int | None = None,
    free_running: bool = False,
) -> dict[str, str]:
    """Each file's text by its name. The same arguments give the same text."""
    check_choice("family", family, TUNINGS)
    tuning, words = TUNINGS[family], loaded_words(design, image)
    if tuning.primitives:
        tuning.primitives.check(design)
    if name is None:
        name = _name(design, (words, family, bus, values_per_beat, free_running), ((), "neutral", "axi", None, False))
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name) or name in KEYWORDS:
        raise DesignError(
            f"the name must be a letter and then up to 63 letters, digits or _, and no keyword; not {name!r}"
        )
    folded = replace(design, lanes=design.lanes or tuning.lanes)
    core = StandAlone(folded, values_per_beat, bus, free_running, tuning.fabric, words)
    module, ports = wrapped(core)
    text = verilog.convert(module, name, [port.signal for port in ports], tuning.primitives, tuning.keeping)

    absent, checks = lacking(design), vectors(design, image, core.period)
    rule, biases = RULES[design.rule], Biases.of(design.data_bits)
    facts: dict[str, Any] = {
        "name": name,
        "NAME": name.upper(),
        "design": core.core.design,
        "rule": rule,
        "fold": core.core.timing.fold,
        "core": core,
        "ports": ports,
        "image": image,
        "tuning": tuning,
        "f": formats,
        "identity": registers.IDENTITY,
        "registers": {key: value for key, value in (registers.CORE | registers.INTAKE).items() if key not in absent},
        "planes": {plane: shape for plane, shape in planes.shapes(design).items() if shape[1]},
        "lane_bits": len(core.i.payload.values[0]),
        "multipliers": cost(core.core.timing)["multipliers"],
        "slots": SLOTS,
        "start": start_cycles(design),
        "biases": biases,
        "output_bias": biases.scaled if rule.whitens else biases.activation if rule.layered else biases.projection,
        "vectors": checks,
    }
    loader = PackageLoader("hebbcore.exporting", ".")
    templates = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    files = {f"{name}.v": templates.get_template("core.v.jinja").render(facts, modules=text)}
    files |= {name + end: templates.get_template(f"core{end}.jinja").render(facts) for end in TEMPLATES}
    files[f"{name}_tb.hex"] = checks.text()
    return files | ({f"{name}_cells.v": tuning.model_text()} if tuning.models else {})


def _name(design: Design, options: Any, usual: Any) -> str:
    """Cores that differ in anything have different names."""
    name = f"hebbcore_{design.rule.replace('-', '_')}_{design.inputs}x{design.components}"
    if (design, options) == (Design(design.rule, design.inputs, design.components), usual):
        return name
    return f"{name}_{hashlib.sha256(repr((design.to_dict(), options)).encode()).hexdigest()[:6]}"
