"""Fixed-point FPGA cores that learn on the chip.

The names below are imported on first use, so that `import hebbcore` loads no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hebbcore.spec.design import Design
    from hebbcore.spec.errors import DataWarning, HebbcoreError
    from hebbcore.spec.state import Settings

    from .board import connect
    from .pca import PCA, load
    from .readers import read_data

__all__ = ["PCA", "DataWarning", "Design", "HebbcoreError", "Settings", "connect", "load", "read_data"]

_MODULES = {
    "PCA": "pca",
    "DataWarning": "spec.errors",
    "Design": "spec.design",
    "HebbcoreError": "spec.errors",
    "Settings": "spec.state",
    "connect": "board",
    "load": "pca",
    "read_data": "readers",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hebbcore' has no attribute {name!r}")
    return getattr(import_module(f"hebbcore.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
