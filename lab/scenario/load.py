"""Finding and loading a scenario, and the calibration that it names."""

from collections.abc import Mapping
from pathlib import Path

from aromatwin import scenarios
from aromatwin.common.errors import UserError
from aromatwin.common.text import quoted
from aromatwin.lab.scenario.checks import conflicts
from aromatwin.lab.scenario.documents import Document, changed, read_toml
from aromatwin.lab.scenario.model import Scenario
from aromatwin.lab.scenario.parsing import parse, refusal
from aromatwin.twin.calibration import FITTED_KEYS, FORMAT, Calibration

SHIPPED = Path(scenarios.__file__).parent
UNSTIRRED_MIX_S = 3600.0


def load_scenario(source: str | Path, changes: Mapping[str, object] | None = None) -> Scenario:
    """Read and check a scenario.

    Args:
        source: A TOML file, or the name of a shipped scenario, such as `demo`.
        changes: Values by dotted key, such as `{"search.strategy": "dopbo"}`, in place of the file's.

    Raises:
        UserError: The file cannot be read, or a key is unknown, wrong or at odds with another. It names the key.
    """
    path = find_file(source, SHIPPED)
    document = changed({"name": path.stem} | read_scenario_document(path), changes or {})
    if "scenario" in document and "liquids" not in document:
        raise UserError(
            f"{source} is a sweep, not a scenario. Run it with: aromatwin sweep {quoted(source)} --out DIR"
        )
    return parse_scenario(document, str(source), Path() if path.parent == SHIPPED else path.parent)


def read_scenario_document(path: Path) -> Document:
    """A scenario's keys, with those of its `[set]` table in their places."""
    document = read_toml(path)
    if "liquids" not in document or "set" not in document:
        return document
    if not isinstance(settings := document.pop("set"), dict):
        raise UserError(f"{path}: set must be a table, as in [set] and then twin.channels = 6.")
    for dotted, value in settings.items():
        document = _merged(document, changed({}, {dotted: value}))
    return document


def _merged(document: Document, over: Document) -> Document:
    both = (key for key in over if isinstance(over[key], dict) and isinstance(document.get(key), dict))
    return document | over | {key: _merged(document[key], over[key]) for key in both}


def parse_scenario(
    document: Document, origin: str, folder: Path = Path(), *, stored: bool = False
) -> Scenario:
    """A `stored` scenario is a journal's, which must open even if its drivers or its strategy have been removed."""
    scenario = parse(Scenario, _with_calibration(document, folder), origin, folder, stored=stored)
    if problems := list(conflicts(scenario)):
        raise refusal(origin, problems)
    return _with_time_to_mix(scenario)


def _with_time_to_mix(scenario: Scenario) -> Scenario:
    """A pot that nobody stirs or swirls needs far longer than the usual `mix_s`."""
    devices = scenario.devices
    if not devices or devices.stirrer or devices.swirled or "mix_s" in scenario.protocol.model_fields_set:
        return scenario
    return scenario.model_copy(
        update={"protocol": scenario.protocol.model_copy(update={"mix_s": UNSTIRRED_MIX_S})}
    )


def read_calibration(path: Path) -> Calibration:
    remedy = "Name a file that `aromatwin calibrate` wrote."
    if not path.is_file():
        raise UserError(f"twin.calibration: there is no file {path}. {remedy}")
    document = read_toml(path)
    if isinstance(written := document.get("format"), int) and written > FORMAT:
        raise UserError(f"{path} has format {written}, and this aromatwin reads {FORMAT}. Upgrade aromatwin.")
    twin = document.get("twin")
    if "channels" not in document or not isinstance(twin, dict) or "calibration" in twin:
        raise UserError(f"twin.calibration: {path} is not a calibration. {remedy}")
    return parse(Calibration, document, str(path))


def _with_calibration(document: Document, folder: Path) -> Document:
    """A calibration stands in for the twin's defaults. A saved scenario has every key, and so needs no file."""
    twin = document.get("twin")
    if (
        not isinstance(twin, dict)
        or not isinstance(name := twin.get("calibration"), str)
        or twin.keys() >= {*FITTED_KEYS}
    ):
        return document
    return document | {"twin": read_calibration(folder / name).twin.model_dump(exclude_unset=True) | twin}


def as_document(scenario: Scenario) -> Document:
    """Every key with its value, defaults included, ready for JSON or TOML."""
    return scenario.model_dump(mode="json", exclude_none=True)


def find_file(source: str | Path, shipped: Path) -> Path:
    for path in (Path(source), shipped / f"{source}.toml"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in shipped.glob("*.toml")))
    raise UserError(f"{source} is not a file. Give a TOML file, or one of: {names}.")
