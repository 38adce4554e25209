"""A spectrum as a table of two columns."""

from aromatwin.common.errors import UserError
from aromatwin.common.files import decode
from aromatwin.design.formats.ionisation import require_electron_scan
from aromatwin.design.spectra import Array, from_peaks, require_on_axis
from aromatwin.design.tables import names_materials
from aromatwin.recordings.table import Table

_MASSES = ("m/z", "mz", "x(thompsons)")


def holds_spectrum(table: Table) -> bool:
    """Whether the table lists peaks, and not materials."""
    if table.find(*_MASSES):
        return True
    return not names_materials(table) and table.holds_numbers(0)


def spectrum_in(table: Table) -> Array:
    """The spectrum over `MZ`. Raises `UserError` for what `readers.read_spectra` refuses too."""
    masses = table.find(*_MASSES, "mass")
    heights = table.find(
        "intensity", "abundance", "relative intensity", "relative abundance", "counts", "y(counts)"
    )
    if not (masses and heights) and len(table.names) != 2:
        raise table.error(f"a spectrum needs two columns, m/z and intensity. {table.listing}")
    first = table.names.index(masses) if masses else int(heights == table.names[0])
    peaks = table.numbers(first), table.numbers(heights or 1 - first)
    try:
        require_electron_scan(_title(table))
        require_on_axis(*peaks)
        return from_peaks(*peaks)
    except UserError as error:
        raise table.error(f"this is no usable spectrum, because {error}.") from None


def _title(table: Table) -> str:
    """The lines above the first row, where an instrument's export says what kind of scan it is."""
    with table.path.open("rb") as source:
        return "\n".join(decode(source.read(4096))[0].splitlines()[: int(min(table.lines, default=1)) - 1])
