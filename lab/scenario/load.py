"""Reading TOML files, with errors that name the key."""

import copy
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import GenericAlias
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from aromatwin import scenarios
from aromatwin.common.errors import UserError
from aromatwin.common.section import unknown_key
from aromatwin.lab.scenario.checks import conflicts
from aromatwin.lab.scenario.model import Scenario
from aromatwin.twin.calibration import FITTED_KEYS, FORMAT, Calibration

SHIPPED = Path(scenarios.__file__).parent
MAX_FILE_BYTES = 1_000_000
UNSTIRRED_MIX_S = 3600.0
MAX_DEPTH = 20
_TOO_DEEP = f"nests lists or tables too deeply: the limit is {MAX_DEPTH}"
_KEY_PART = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}){{{MAX_DEPTH}}}", re.MULTILINE)

Model = TypeVar("Model", bound=BaseModel)
Document = dict[str, Any]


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
            f"{source} is a sweep, not a scenario. Run it with: aromatwin sweep {source} --out DIR"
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
        raise _refusal(origin, problems)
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


def read_toml(path: Path) -> Document:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes. Is it the right file?")
    try:
        # Text pasted from a web page has no-break spaces, which look like spaces but are not to TOML.
        document = _loads(path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " "), str(path))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, as TOML must be. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Write numbers with a decimal point and no unit, "
            "text in straight quotes, and Windows paths in single quotes."
        ) from None
    if not document:
        raise UserError(f"{path} is empty. Was it saved?")
    return document


def _loads(text: str, origin: str) -> Document:
    try:
        # tomllib takes quadratic time over a dotted key.
        if _LONG_KEY.search(text):
            raise RecursionError
        document = tomllib.loads(text)
    except RecursionError:
        raise UserError(f"{origin} {_TOO_DEEP}.") from None
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:  # Python refuses to read an integer of over 4,300 digits.
        raise UserError(f"{origin} holds a number that is far too long.") from None
    _require_modest(document, origin)
    return document


def _require_modest(value: object, origin: str, depth: int = 0) -> None:
    """Refuse what would overflow the stack when copied, or a float when checked."""
    if depth > MAX_DEPTH:
        raise UserError(f"{origin} {_TOO_DEEP}.")
    if isinstance(value, int) and value.bit_length() > 128:
        raise UserError(f"{origin} holds a number that is far too long.")
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _require_modest(inner, origin, depth + 1)


def parse_settings(settings: Iterable[str]) -> dict[str, object]:
    """Read `KEY=VALUE` options. A value is TOML, or else plain text."""
    changes: dict[str, object] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise UserError(f"--set {setting}: write KEY=VALUE, as in --set search.max_cycles=20.")
        try:
            changes[key.strip()] = _loads(f"value = {text}", f"--set {key[:80]}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key.strip()] = text.strip()
    return changes


def changed(document: Document, changes: Mapping[str, object]) -> Document:
    document = copy.deepcopy(document)
    for dotted, value in changes.items():
        *tables, key = dotted.split(".")
        if len(tables) >= MAX_DEPTH:
            raise UserError(f"{dotted[:80]} {_TOO_DEEP}.")
        _require_modest(value, dotted)
        table = document
        for name in tables:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise UserError(f"{dotted} cannot be set, because {name} is not a table.")
        table[key] = copy.deepcopy(value)
    return document


def parse(
    model: type[Model], document: Document, origin: str, folder: Path = Path(), *, stored: bool = False
) -> Model:
    """Check a document against any `Section`."""
    try:
        return model.model_validate(document, context={"folder": folder, "stored": stored})
    except ValidationError as invalid:
        # A misspelt key is also a missing one, and its spelling is the cause.
        errors = sorted(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise _refusal(origin, [_explain(model, document, error) for error in errors]) from None


def _refusal(origin: str, problems: list[str]) -> UserError:
    first = list(dict.fromkeys(problems))[:5]
    return UserError(f"{origin}: " + "\n  Also ".join(f"{problem}." for problem in first))


def _explain(model: type[BaseModel], document: Document, error: ErrorDetails) -> str:
    place = _place(document, error)
    if error["type"] == "missing":
        return f"{place} is missing"
    if error["type"] == "extra_forbidden":
        return f"{place} {unknown_key(str(error['loc'][-1]), _keys_beside(model, error['loc']))}"
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if isinstance(error["input"], dict | list):
        return f"{place}: {reason}"
    hint = ", with no quotes and in the key's own unit" if error["type"] in {"float_type", "int_type"} else ""
    return f"{place} = {error['input']!r}: {reason}{hint}"


def _place(document: Document, error: ErrorDetails) -> str:
    """The dotted key, without the steps that pydantic adds for the members of a union."""
    place = ""
    value: Any = document
    for step in error["loc"]:
        if isinstance(value, list) and isinstance(step, int):
            place, value = f"{place}[{step + 1}]", value[step]
        elif isinstance(value, dict) and step in value:
            place, value = f"{place}.{step}", value[step]
    if error["type"] == "missing":
        place += f".{error['loc'][-1]}"
    return place.removeprefix(".") or "the file"


def _keys_beside(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    models = [model]
    for step in location[:-1]:
        fields = [owner.model_fields[str(step)] for owner in models if step in owner.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    keys = dict.fromkeys(key for owner in models for key in owner.model_fields)
    return [key for key in keys if key != location[-1]]


def _models_in(annotation: object) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and not isinstance(annotation, GenericAlias):
        return [annotation] if issubclass(annotation, BaseModel) else []
    return [model for argument in get_args(annotation) for model in _models_in(argument)]
