"""The public data: where each file is pinned, under which licence, and downloading it."""

import hashlib
import http.client
import re
import tarfile
import urllib.request
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from aromatwin.common.errors import UserError
from aromatwin.design.spectra import Progress

LICENCES = {
    "Spectra: MassBank, release 2025.05.1": (
        "by record. Most are CC BY-NC-SA, which forbids commercial use; the rest are CC BY-SA or CC BY. "
        "Treat a model trained on them as non-commercial too"
    ),
    "Ratings: DREAM Olfaction (Keller and Vosshall 2016; Keller et al. 2017)": "MIT",
    "Odorant lists: Keller 2016, IFRA 2019, Flavornet and GRAS, from the Pyrfume archive": "MIT (the archive)",
    "Mixtures: DREAM Olfactory Mixtures Prediction Challenge 2025": (
        "MIT (the repository that holds them); the challenge's own terms have not been checked"
    ),
    "Labels: Leffingwell and IFRA 2019, from the Pyrfume archive": (
        "Leffingwell's are CC BY-NC, for research only; the archive is MIT"
    ),
    "Potency: Wakayama et al. 2019 and Abraham et al. 2012, from the Pyrfume archive": (
        "MIT (the archive); Wakayama's supplement is reported to be CC BY-NC"
    ),
    "Flavourings: the US FDA's Substances Added to Food, February 2025": "MIT (the copy); the list is the FDA's",
}


@dataclass(frozen=True)
class Source:
    path: str
    """Within a data folder."""
    url: str
    sha256: str


_RAW = "https://raw.githubusercontent.com"
_DREAM = f"{_RAW}/dream-olfaction/olfaction-prediction/fb47cb343cdfd5cd8b06b33161dfa8b82c0319c6/data"
_PYRFUME = f"{_RAW}/pyrfume/pyrfume-data/8054ea98ed675005ec10e67359902f500e4911b0"
_MIXTURES = f"{_RAW}/Satarifard/Olfactory-Mixtures-Prediction-2025/1aff2ea1764b8434e703a0eb8c27302ec2910f60"

MASSBANK = Source(
    "massbank/MassBank-data-EI.tar.gz",
    "https://github.com/MassBank/MassBank-data/archive/13484d415d98f3e8517c34c1e3faa35917cc4d07.tar.gz",
    "806c770a0d1cb10fd3527b43c9cfd23d1f81987ca8a35e2b969a85c005d80337",
)
"""GitHub does not keep an archive's bytes stable, so this checksum is of the records taken from it."""
RATINGS = tuple(
    Source(f"dream/{name}", f"{_DREAM}/{name}", sha256)
    for name, sha256 in {
        "TrainSet.txt": "ae43841013a9c5ecb3975953b85e5965663d416d2445178e86ad577d907575a0",
        "TestSet.txt": "1471bc68d410ea9452630162e623e91d537e030ac0d25ede81e6574e5609dce2",
        "LBs1.txt": "419a70fdd9b42a475fb210fa68e335eaadc73dce999574a10dfa62633e294042",
    }.items()
)
LISTS = {
    name: Source(f"odorants/{name}/molecules.csv", f"{_PYRFUME}/{name}/molecules.csv", sha256)
    for name, sha256 in {
        "ifra_2019": "405ae4f6a20620450287a2b192580bbe4f240193984d0abc07d505e283d776ac",
        "flavornet": "0bd70e9097f55c06fe5e560da645a23f4f4e1ea8c75dead0d49a911291dccf25",
        "gras": "c0308c107222dfb18575a4aa1b467294f77cc1994a9fd98fe664c211a6cf8ee6",
        "keller_2016": "5f862b6ea62dd3ee0a15138605ea2567d06a527263284348a5982844f9bec81f",
    }.items()
}
MIXTURES = {
    name: Source(f"dream2025/{path}", f"{_MIXTURES}/{path}", sha256)
    for name, path, sha256 in (
        (
            "structures",
            "Task2/Data/CID.csv",
            "2d5e3fed6adbbbe3a616d323d770c6f322e13bf75264af0faf227ec216b4928f",
        ),
        (
            "components",
            "Task2/Data/TASK2_Components_definition.csv",
            "869963db3d4c7e22c8425c3b1dd28e0542fa589a4673b7a9c0a100e864427240",
        ),
        (
            "mixtures",
            "Task2/Data/TASK2_Stimulus_definition.csv",
            "34849275bd0d3078d68e3f179fe291f8a174a9d31ec361a0046f412445295ac9",
        ),
        (
            "mixture ratings",
            "Task2/Data/TASK2_Train_mixture_Dataset.csv",
            "db0856de2a1b957ae1a6bfd7823b4d3c56b6958ed26489087bfa0da906d3049e",
        ),
        (
            "single ratings",
            "Task2/Data/Task2_single_RATA.csv",
            "3b312729bb136746432c5b7879070857cc020a11590ee09891cd2ddd85feb14a",
        ),
        (
            "dilutions",
            "data/Task1/TASK1_Stimulus_definition.csv",
            "9f8f232a7df7099ccd3f9ea3042410a9dbdd5ea187b5f128ebd49850435762d6",
        ),
        (
            "dilution ratings",
            "data/Task1/TASK1_training_All.csv",
            "6a8157e78d346729c0f67a5f5681056f47cd86842f25461e37596925832c2420",
        ),
    )
}
POTENCY = {
    name: Source(f"potency/{path}", f"{_PYRFUME}/{path}", sha256)
    for name, path, sha256 in (
        (
            "curves",
            "wakayama_2019/behavior.csv",
            "ae385e682e184fb88c1cb732c889339a8e6afbf03ba1c3d6a5c0a953c7e7accd",
        ),
        (
            "curve structures",
            "wakayama_2019/molecules.csv",
            "aed169848b356d70963839fc7630f9e3d1166fba166499a7bc8871d56767871c",
        ),
        (
            "curve numbers",
            "wakayama_2019/stimuli.csv",
            "526a530efee1f7a78398cd51fb846ccd3529ac9627aafecd838080607de22570",
        ),
        (
            "thresholds",
            "abraham_2012/behavior.csv",
            "d0d4f8682e0bbad9163f3d908bfd106f91930f8ea464c731413852f60d170e08",
        ),
        (
            "threshold structures",
            "abraham_2012/molecules.csv",
            "75415d71c881f0fe450bab1a79c9f8ffef6f1194649bfb5646dcd478cbf08e6e",
        ),
    )
}
LABELS = {
    name: Source(f"labels/{path}", f"{_PYRFUME}/{path}", sha256)
    for name, path, sha256 in (
        (
            "leffingwell",
            "leffingwell/behavior.csv",
            "afe0846b159ac00691ba4c07074829f7ff262b80fa32a3280661457153e70c41",
        ),
        (
            "leffingwell structures",
            "leffingwell/stimuli.csv",
            "ff4be9ba6a66523bc5a165ded09eee125ccb79d4988090d682b323d9331a44c8",
        ),
        (
            "ifra",
            "ifra_2019/behavior.csv",
            "346deb88ad4560f509734329254651704a269826dd3145b5b8e8e59bce4466ff",
        ),
    )
}
FOOD = Source(
    "food/FDA_SubstancesAddedToFood.csv",
    f"{_RAW}/KristenWindoloski/ToCS/755dd352bfda4f0c404844f1260324f6b2787340/data-raw/FDA_SubstancesAddedToFood.csv",
    "300b8fe505954c0cf9bf0ac8a136bd9727621bf2ec9238cb2117262c57a650ad",
)
FOR_SPECTRA = (*RATINGS, *LISTS.values(), MASSBANK)
FOR_FORMULAS = (*MIXTURES.values(), *POTENCY.values(), *LABELS.values(), FOOD)
SOURCES = (*FOR_FORMULAS, *FOR_SPECTRA)

MAX_DOWNLOAD_BYTES = 2_000_000_000
MAX_RECORD_BYTES = 5_000_000
_ELECTRON_IONISATION = re.compile(rb"^AC\$INSTRUMENT_TYPE: (GC-)?EI-", re.MULTILINE)


def download(source: Source, folder: Path, progress: Progress) -> None:
    """Fetch one file into a data folder, and refuse it unless it is the pinned one."""
    path = folder / source.path
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with urllib.request.urlopen(source.url, timeout=60) as reply, path.open("wb") as file:
            total = reply.length
            while chunk := reply.read(1 << 18):
                file.write(chunk)
                progress(file.tell(), total)
                if file.tell() > MAX_DOWNLOAD_BYTES:
                    raise UserError(f"{source.url} is far larger than the pinned file. Check your proxy.")
    except (OSError, http.client.HTTPException) as error:
        raise UserError(
            f"{source.url} could not be downloaded: {getattr(error, 'reason', error)}. "
            "Try again, or copy the files to a folder and use --from."
        ) from None
    if checksum(source, folder) != source.sha256:
        raise UserError(
            f"{source.url} is cut short or is not the pinned file, so nothing was stored. "
            "Try again, or copy the files to a folder and use --from."
        )


def checksum(source: Source, folder: Path) -> str:
    path = folder / source.path
    if source.path != MASSBANK.path:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    records: Mapping[str, bytes] = dict(massbank_records(path))
    return hashlib.sha256(b"".join(records[name] for name in sorted(records))).hexdigest()


def massbank_records(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and text of each electron-ionisation record. Nothing is unpacked to disk."""
    try:
        with tarfile.open(path, "r|gz") as archive:
            for member in archive:
                name = member.name.rpartition("/")[2]
                if member.isfile() and name.endswith(".txt") and member.size <= MAX_RECORD_BYTES:
                    text = file.read() if (file := archive.extractfile(member)) else b""
                    if _ELECTRON_IONISATION.search(text) and b"\nDEPRECATED" not in text:
                        yield name, text
    except (tarfile.TarError, EOFError, zlib.error):
        raise UserError(f"{path.name} is cut short or is not a .tar.gz archive. Fetch it again.") from None
