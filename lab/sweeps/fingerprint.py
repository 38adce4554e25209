"""A hash of everything that a sweep's runs depend on. Comments, layout and the folder's name are not in it.

Neither is what the sweep asks of its runs, so that a finished sweep can answer another question.
"""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

from aromatwin.lab.runs.earlier import earlier_readings
from aromatwin.lab.scenario.documents import Document, read_toml
from aromatwin.lab.scenario.load import as_document
from aromatwin.lab.scenario.model import Scenario
from aromatwin.lab.sweeps.measures import MEASURES
from aromatwin.lab.sweeps.plan import Sweep


def fingerprints(sweep: Sweep) -> list[str]:
    """Today's, then those that release 0.1.0 gave the same files: one for each `choose_by`."""
    defaults = read_toml(Path(__file__).with_name("defaults-0.1.0.toml"))
    trials = sweep.file.targets, sweep.seeds, sweep.file.tolerance
    today = hashlib.sha256(repr((version("aromatwin"), *trials)).encode())
    first = [hashlib.sha256(repr(("0.1.0", *trials, name)).encode()) for name in MEASURES]
    for number, setting in enumerate(sweep.settings):
        scenario = sweep.scenario(number, 0)
        read = [reading.features for reading, _ in earlier_readings(scenario).entries]
        calibration = Path(scenario.twin.calibration).read_bytes() if scenario.twin.calibration else b""
        for digests, document in (
            ([today], as_document(scenario)),
            (first, _as_in_first_release(scenario, defaults)),
        ):
            content = json.dumps([setting.label, document, read]).encode() + calibration
            for digest in digests:
                digest.update(content)
    return [digest.hexdigest() for digest in (today, *first)]


def _as_in_first_release(scenario: Scenario, defaults: Document) -> Document:
    document = _laid_over(defaults, scenario.model_dump(mode="json", exclude_unset=True, exclude_none=True))
    for entry in (*document["liquids"].values(), *document["substances"].values()):
        if isinstance(entry, dict):
            entry.setdefault("measured", False)
    return document


def _laid_over(defaults: Document, given: Document) -> Document:
    return {
        key: _laid_over(defaults[key], value) if isinstance(defaults.get(key), dict) else value
        for key, value in (defaults | given).items()
        if key in given or value != ""
    }
