"""The `hebbcore` command. Each subcommand imports what it needs when it runs."""

import logging
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from hebbcore.spec.errors import HebbcoreError

from .arguments import parser

log = logging.getLogger("hebbcore")

USAGE_ERROR, INTERRUPTED = 2, 130


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    log.warning("warning: %s", message)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            command = getattr(import_module(f"hebbcore.commands.{arguments.module}"), arguments.function)
            return int(command(arguments) or 0)
    except (HebbcoreError, OSError) as error:
        print(f"hebbcore: {error}", file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        log.removeHandler(handler)
