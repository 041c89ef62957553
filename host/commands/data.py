"""The options for reading a data file, which several subcommands share."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ..readers import read_data


def read(path: Path, arguments: Namespace) -> NDArray[Any]:
    options = {name: getattr(arguments, name) for name in ("columns", "transpose", "decimal", "variable")}
    return read_data(path, header={"yes": True, "no": False}.get(arguments.header), **options)
