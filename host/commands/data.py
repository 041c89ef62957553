"""The options for reading a data file, which several subcommands share."""

from argparse import Namespace
from pathlib import Path

from ..readers import read_named
from ..table_columns import Table


def read(path: Path, arguments: Namespace) -> Table:
    header = {"yes": True, "no": False}.get(arguments.header)
    return read_named(path, arguments.columns, arguments.transpose, header, arguments.decimal, arguments.variable)
