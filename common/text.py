"""Tables and commands for a terminal."""

import os
import re
import shlex
from collections.abc import Sequence


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Align rows as plain text: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    )


def quoted(path: object) -> str:
    """As one argument of a command that the user pastes into this system's shell."""
    if os.name != "nt":
        return shlex.quote(str(path))
    return str(path) if re.fullmatch(r"[\w.:/\\-]+", str(path)) else f'"{path}"'
