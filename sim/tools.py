"""Simulators, installed from conda-forge into the user's cache on first use. No root rights are needed."""

import asyncio
import logging
import shutil
from pathlib import Path

from filelock import FileLock

from hebbcore.spec.errors import ToolError
from hebbcore.spec.files import cache_folder

log = logging.getLogger("hebbcore")

VERSIONS = {"iverilog": ">=13,<14", "verilator": ">=5.40,<6"}
# Verilator's package also asks for a compiler, Perl, Python and make. Its binary needs only these.
VERILATOR_NEEDS = {"verilator", "libstdcxx", "libgcc", "libcxx", "libzlib"}


def installed(package: str) -> Path:
    """The prefix that holds `package`."""
    prefix = (cache_folder() / "tools" / package).resolve()  # it has its path built in, and a link is no other path
    complete = prefix / "complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not complete.exists() or complete.read_text() != f"{VERSIONS[package]} {prefix}":
            log.info("installing %s from conda-forge into %s", package, prefix)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(package, prefix))
            except Exception as error:  # rattler's errors share no base class
                raise ToolError(f"cannot install {package} from conda-forge: {error}") from error
            complete.write_text(f"{VERSIONS[package]} {prefix}")
    return prefix


async def _install(package: str, prefix: Path) -> None:
    import rattler

    wanted = [f"{package} {VERSIONS[package]}"]
    records = await rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
    if package == "verilator":
        records = [record for record in records if record.name.normalized in VERILATOR_NEEDS]
    await rattler.install(records, prefix, show_progress=False)
