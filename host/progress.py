"""Progress bars: on standard error, only on a terminal, and only once the work has proved long."""

from typing import Any

from tqdm import tqdm


def progress_bar(what: str, total: int, unit: str, done: int = 0) -> Any:
    return tqdm(
        desc=what, total=total, initial=done, unit=f" {unit}", unit_scale=True, delay=1, leave=False, disable=None
    )
