"""A sweep file, and the runs that it stands for."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from aromatwin.common.errors import UserError
from aromatwin.common.section import NonNegative, Section
from aromatwin.lab.scenario.documents import Document, changed, read_toml
from aromatwin.lab.scenario.load import SHIPPED, find_file, parse_scenario, read_scenario_document
from aromatwin.lab.scenario.model import Scenario, TargetSection
from aromatwin.lab.scenario.parsing import parse
from aromatwin.lab.sweeps.measures import MEASURES, MeasureName

MAX_SETTINGS = 2000
MAX_RUNS = 200_000
SEEDS_FOR_ONE_TARGET = 20
FILE_KEYS = (".calibration", ".readings_from", ".recording")
USUAL_SUCCESS = 0.8
"""Required of a setting that is chosen for being cheap, unless the sweep says what counts as working."""


class Requirements(Section):
    """The least success rate, and the most of every other measure's mean."""

    success: Annotated[float, Field(ge=0, le=1)] | None = None
    moves: NonNegative | None = None
    rig_hours: NonNegative | None = None
    used_ml: NonNegative | None = None
    pot_ml: NonNegative | None = None
    recipe_error: NonNegative | None = None
    fresh_pots: NonNegative | None = None

    @property
    def say_what_works(self) -> bool:
        return self.success is not None or self.recipe_error is not None


class SweepFile(Section):
    format: Literal[1] = 1
    scenario: str
    targets: Annotated[int, Field(ge=0)] = 0
    """Random blends to aim at; 0 keeps the scenario's own target."""
    seeds: Annotated[int, Field(ge=1)] | None = None
    tolerance: Annotated[float, Field(gt=0, le=1)] = 0.03
    choose_by: MeasureName = "moves"
    set: dict[str, Any] = {}
    vary: dict[str, Any] = {}
    require: Requirements = Requirements()
    prefer: dict[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Setting:
    values: Mapping[str, object]
    """Of the varied keys."""
    scenario: Scenario

    @property
    def cells(self) -> list[str]:
        return [shown(value) for value in self.values.values()]

    @property
    def label(self) -> str:
        return ", ".join(f"{key} = {shown(value)}" for key, value in self.values.items()) or "the scenario"


@dataclass(frozen=True, eq=False)
class Sweep:
    """Every setting goes through the same trials. A trial is a target and a seed."""

    name: str
    file: SweepFile
    varied: Mapping[str, list[object]]
    settings: list[Setting]
    seeds: int
    prefer: Mapping[str, Literal["low", "high"]]
    """For some varied keys, which way is the easier specification. The first key counts most."""

    @cached_property
    def requirements(self) -> dict[MeasureName, float]:
        limits = self.file.require.model_dump(exclude_none=True)
        for_cheapness = self.prefer or MEASURES[self.file.choose_by].is_cost
        if for_cheapness and not self.file.require.say_what_works:
            limits["success"] = USUAL_SUCCESS
        if not limits.get("success"):
            limits.pop("success", None)
        return {name: limits[name] for name in MEASURES if name in limits}

    @property
    def deciding(self) -> list[MeasureName]:
        """The measures that the choice turns on, the main one first."""
        ranked_by = [] if self.prefer and self.requirements else [self.file.choose_by]
        return list(dict.fromkeys([*ranked_by, *self.requirements]))

    def demands(self, setting: Setting) -> tuple[float, ...]:
        """For each key of `prefer`, a number that is lower for an easier specification."""
        values: Mapping[str, Any] = setting.values
        return tuple(values[key] if way == "low" else -values[key] for key, way in self.prefer.items())

    @property
    def unit(self) -> str:
        """What counts as independent. Several seeds of one target resemble each other, so they count as one."""
        return "target" if self.file.targets > 1 else "seed"

    @property
    def units(self) -> int:
        return self.file.targets if self.file.targets > 1 else self.seeds

    @cached_property
    def moves_of_a_miss(self) -> int:
        """The same in every setting, or a setting would gain by giving up sooner."""
        return max(setting.scenario.search.max_cycles for setting in self.settings) + 1

    @property
    def trials(self) -> int:
        return max(self.file.targets, 1) * self.seeds

    @property
    def runs(self) -> int:
        return len(self.settings) * self.trials

    def scenario(self, setting: int, trial: int) -> Scenario:
        base = self.settings[setting].scenario
        update: dict[str, object] = {"seed": base.seed + trial}
        if self.file.targets:
            stream = np.random.SeedSequence(base.seed, spawn_key=[trial // self.seeds])
            update["target"] = TargetSection(blend=base.random_blend(np.random.default_rng(stream)))
        return base.model_copy(update=update)


def load_sweep(source: str | Path, targets: int | None = None) -> Sweep:
    """Read a file or a shipped sweep, and check every setting. `targets` overrides the file's."""
    path = find_file(source, SHIPPED / "sweeps")
    document = read_toml(path) | ({} if targets is None else {"targets": targets})
    if "liquids" in document:
        raise UserError(f'{source} is a scenario. A sweep is a file of its own, with scenario = "{source}".')
    file = parse(SweepFile, document, str(source))
    # A table inside one of the scenario's, such as the amounts of a pot, is a single value.
    fixed = _dotted(file.set, f"{source}: set", opens=lambda key: "." not in key)
    varied = _dotted(file.vary, f"{source}: vary", opens=lambda key: True)
    seeds = file.seeds or (1 if file.targets else SEEDS_FOR_ONE_TARGET)
    prefer = _dotted(file.prefer, f"{source}: prefer", opens=lambda key: True)
    for problem in chain(_problems(file, fixed, varied, seeds), _problems_of_preferring(prefer, varied)):
        raise UserError(f"{source}: {problem}.")

    base, folder = _scenario_document(file.scenario, path)
    settings = []
    for values in (dict(zip(varied, row, strict=True)) for row in product(*varied.values())):
        origin = f"{source}, on {file.scenario}" + "".join(f", {k} = {shown(v)}" for k, v in values.items())
        scenario = parse_scenario(changed(base, _anchored(fixed | values, path.parent)), origin, folder)
        if scenario.targets:
            raise UserError(
                f"{origin}: a sweep scores one target a run. Give its scenario a [target], not a queue."
            )
        settings.append(Setting(values, scenario))
    return Sweep(path.stem, file, varied, settings, seeds, prefer)


def shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _scenario_document(name: str, sweep_path: Path) -> tuple[Document, Path]:
    """Without its devices, and the folder that its file names start from."""
    beside = sweep_path.parent / name
    try:
        path = beside if beside.is_file() else find_file(name, SHIPPED)
    except UserError as error:
        raise UserError(f"{sweep_path}: scenario: {error}") from None
    document = {"name": path.stem} | read_scenario_document(path)
    document.pop("devices", None)
    return document, path.parent


def _anchored(value: Any, folder: Path, key: str = "") -> Any:
    """With file names made absolute, since a sweep's start from the sweep's folder and not the scenario's."""
    if isinstance(value, dict):
        return {inner: _anchored(item, folder, f"{key}.{inner}") for inner, item in value.items()}
    if isinstance(value, list):
        return [_anchored(item, folder, key) for item in value]
    return str((folder / value).resolve()) if isinstance(value, str) and key.endswith(FILE_KEYS) else value


def _dotted(table: Mapping[str, Any], place: str, opens: Callable[[str], bool]) -> dict[str, Any]:
    """TOML reads `a.b = 1` as nested tables, and `"a.b" = 1` as one key. Both mean the same here."""
    found: dict[str, Any] = {}
    pending = list(table.items())[::-1]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict) and opens(key):
            pending += [(f"{key}.{inner}", item) for inner, item in value.items()][::-1]
        elif key in found:
            raise UserError(f"{place}.{key} is given twice. Keep one of them.")
        else:
            found[key] = value
    return found


def _problems(file: SweepFile, fixed: dict[str, Any], varied: dict[str, Any], seeds: int) -> Iterator[str]:
    for table, keys in (("set", fixed), ("vary", varied)):
        for key in keys:
            section = key.partition(".")[0]
            if section in ("devices", "emulator"):
                yield f"{table}.{key} would change nothing, as a sweep runs on the twin alone; remove it"
            if section == "target" and file.targets:
                yield f"{table}.{key} would be replaced by the random targets; remove it, or set targets = 0"
    for place, (key, values) in enumerate(varied.items()):
        if key == "seed":
            yield "vary.seed would unpair the settings; write seeds = 20 at the top instead"
        for other in [*fixed, *list(varied)[:place]]:
            if f"{other}.".startswith(f"{key}."):
                yield f"vary.{key} would undo the setting of {other}; keep one of them"
        if not isinstance(values, list) or not values:
            yield f"vary.{key} must be a list of values to try, such as [0.1, 0.3]; a single value goes in [set]"
    if (settings := math.prod(map(len, varied.values()))) > MAX_SETTINGS:
        yield f"[vary] makes {settings:,} settings, and the limit is {MAX_SETTINGS:,}; vary fewer values"
    if (runs := settings * max(file.targets, 1) * seeds) > MAX_RUNS:
        yield f"this makes {runs:,} runs, and the limit is {MAX_RUNS:,}; use fewer settings, targets or seeds"
    for key, values in varied.items():
        for place, value in enumerate(values):
            if value in values[:place]:
                yield f"vary.{key} lists {shown(value)} twice; keep one of them"


def _problems_of_preferring(prefer: dict[str, Any], varied: dict[str, Any]) -> Iterator[str]:
    for key, way in prefer.items():
        if key not in varied:
            yield f"prefer.{key} is not in [vary]; list the values to try there"
        elif way not in ("low", "high"):
            yield f'prefer.{key} must be "low" or "high", whichever is easier to get'
        elif any(type(value) not in (int, float) for value in varied[key]):
            yield f"prefer.{key} needs numbers under [vary], to know which value is {way}er"
