"""Getting the public data into the store."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from aromatwin.common.errors import UserError
from aromatwin.design.answers import Answer
from aromatwin.design.materials import Warn
from aromatwin.design.public_data import upstream
from aromatwin.design.public_data.building import Built, build_store
from aromatwin.design.spectra import Progress
from aromatwin.design.store import save_store

Stage = Callable[[str], AbstractContextManager[Progress]]
"""Shows the progress of one named stage."""


def fetch_data(path: Path, folder: Path | None, mirror: str | None, warn: Warn, progress: Stage) -> Answer:
    """An earlier store stays until the new one is whole."""
    if folder and mirror:
        raise UserError("Give --from or --mirror, not both.")
    if mirror and not mirror.startswith(("http://", "https://")):
        raise UserError(
            f"--mirror {mirror}: write an address that begins with https://, or use --from for a folder."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    if folder:
        built = _build(folder, progress)
        changed = [
            source.path
            for source in (upstream.SOURCES if built.store.evidence else upstream.FOR_SPECTRA)
            if upstream.checksum(source, folder) != source.sha256
        ]
        if not built.store.evidence:
            warn(f"{folder} has none of the files on formulas, so there will be no profile and no potency.")
    else:
        with TemporaryDirectory(dir=path.parent) as downloads:
            for source in upstream.SOURCES:
                url = f"{mirror.rstrip('/')}/{source.path}" if mirror else source.url
                with progress(source.path) as report:
                    upstream.download(replace(source, url=url), Path(downloads), report)
            built, changed = _build(Path(downloads), progress), []
    if changed:
        warn(f"these are not the pinned files, so results may differ: {', '.join(changed)}.")
    save_store(built.store, path)
    return _summary(built, path, pinned=not changed)


def _build(folder: Path, progress: Stage) -> Built:
    with progress("Building the store") as report:
        return build_store(folder, report)


def _summary(built: Built, path: Path, pinned: bool) -> Answer:
    library, panel = built.store.library, built.store.panel
    counts = {
        "spectra": len(library.spectra),
        "molecules": sum(map(library.has_spectrum, library.molecules)),
        "odorants": len(library.odorants),
        "rated": len(panel.keys),
        "rated_with_spectrum": len(panel.with_spectra(library)[0]),
        "flavourings": len(library.flavourings),
        "rated_formulas": len(built.store.evidence.mixtures.formulas) if built.store.evidence else 0,
    }
    left_out = "; ".join(f"{count:,} ({reason})" for reason, count in built.left_out.most_common())
    lines = [
        "{spectra:,} spectra of {molecules:,} molecules, of which {odorants:,} are odorants.".format_map(
            counts
        ),
        "{rated:,} rated molecules, of which {rated_with_spectrum:,} have a spectrum.".format_map(counts),
        "{rated_formulas:,} rated mixtures and dilutions, and {flavourings:,} flavourings to add.".format_map(
            counts
        ),
        f"Records left out: {left_out or 'none'}.",
        f"Stored in {path}.",
        "",
        *(f"{what}. Licence: {terms}." for what, terms in upstream.LICENCES.items()),
        "",
        "Next: aromatwin design train",
    ]
    values = {
        "store": str(path),
        "pinned": pinned,
        "left_out": built.left_out,
        "licences": upstream.LICENCES,
    }
    return Answer(counts | values, "\n".join(lines))
