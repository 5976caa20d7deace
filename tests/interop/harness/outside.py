"""Tables that other engines wrote for their own tests. They are not part of this repository."""

import os
from pathlib import Path

import pytest

from harness.rowmark import PROJECT


def outside_tables(table_format: str) -> dict[str, Path]:
    """The folder of each case. Without any, the calling module is skipped, or in CI fails."""
    root = Path(os.environ.get("ROWMARK_OUTSIDE_TABLES", PROJECT.parent / "shared/tables"))
    folder = root.resolve() / table_format
    cases = {path.parent.name: path.parent for path in sorted(folder.glob("*/case.json"))}
    if not cases:
        if os.environ.get("CI") == "true":
            pytest.fail(f"there are no tables in {folder}")
        pytest.skip(f"no tables in {folder}; set $ROWMARK_OUTSIDE_TABLES", allow_module_level=True)
    return cases
