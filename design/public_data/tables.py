"""An upstream file as a table of text."""

from pathlib import Path

import pandas as pd

from aromatwin.common.errors import UserError
from aromatwin.design.public_data.upstream import Source


def table_of(folder: Path, source: Source, *columns: str, skipped_lines: int = 0) -> pd.DataFrame:
    """Every cell stripped, and empty where it is blank. The file is refused unless it has these columns."""
    path = folder / source.path
    try:
        table = pd.read_csv(
            path,
            sep="\t" if path.suffix == ".txt" else ",",
            dtype=str,
            skiprows=skipped_lines,
            encoding="utf-8-sig",
            encoding_errors="replace",
        )
    except ValueError:
        table = pd.DataFrame()
    if missing := [column for column in columns if column not in table]:
        raise UserError(f"{path} has no column {missing[0]}, so it is not the upstream file. Fetch it again.")
    return pd.DataFrame({name: cells.str.strip() for name, cells in table.fillna("").items()})
