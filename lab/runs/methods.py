"""A paragraph for a paper's methods section, from a run's own settings."""

import platform
from collections.abc import Iterable, Iterator
from importlib.metadata import version

from aromatwin.common import digits
from aromatwin.control import events as ev
from aromatwin.lab.runs.record import Run
from aromatwin.lab.runs.result import Result, summarise
from aromatwin.lab.runs.text import cause, device_lines, title
from aromatwin.lab.runs.verdict_text import caveats, rival_lines, shares_text
from aromatwin.lab.scenario.model import TargetSection
from aromatwin.recordings.phrases import counted

PAPER = "Fukui et al., Digital Discovery 3, 969 (2024)"


def methods(run: Run) -> str:
    result = summarise(run)
    sentences = [
        *_blending(run),
        *_reading(run),
        *_outcome(run, result),
        *device_lines(run),
        *result.notes,
        "A match is one of sensor signals, not of smell.",
    ]
    libraries = _listed(f"{name} {version(name)}" for name in ("aromatwin", "NumPy", "SciPy"))
    return f"{' '.join(sentences)}\n\nExported with {libraries}, on Python {platform.python_version()}."


def _blending(run: Run) -> Iterator[str]:
    scenario, pot = run.scenario, run.scenario.pot
    names = [
        f"{name} ({entry})" if isinstance(entry, str) and entry != name else name
        for name, entry in scenario.liquids.items()
    ]
    yield (
        f"{'In a simulation, blends' if 'sensor' in run.simulated else 'Blends'} of {_listed(names)} were made in "
        f"one pot, in the manner of {PAPER}, with aromatwin {run.version} "
        f"(strategy {scenario.search.strategy}, seed {scenario.seed})."
    )
    for name, target in scenario.queue.items():
        yield f"{f'Target {name}' if name else 'The target'} was {_target(target)}."
    if scenario.targets:
        yield "They were matched in turn, each with the readings of all the blends before it."
    if scenario.selector:
        yield "A selector valve led the carrier gas through the pot or a vial."
    if scenario.balance:
        yield "A balance under the pot checked the pumps' strokes."
    first = _listed(f"{ml:g} mL {name}" for name, ml in pot.start_ml.items() if ml)
    yield f"The pot first held {first}, and was kept between {pot.min_ml:g} and {pot.max_ml:g} mL."
    pipetted = [name for name in scenario.liquids if run.by_hand(name)]
    means = (
        "by pipette"
        if len(pipetted) == len(names)
        else "by syringe pump" + " and by pipette" * bool(pipetted)
    )
    limits = scenario.lattice
    steps = f", in steps of {limits.step_ml:g} mL and at most {limits.max_add_ml:g} mL a move"
    yield f"Liquids were added {means}{'' if scenario.moves_freely else steps}."


def _target(target: TargetSection) -> str:
    if target.blend:
        return f"a blend with the volume fractions {shares_text(target.blend)}"
    return f'the sample "{target.sample}"' if target.sample else "a signal that had been recorded earlier"


def _reading(run: Run) -> Iterator[str]:
    protocol, devices = run.scenario.protocol, run.scenario.devices
    absent = devices.absent if devices else ()
    if "stirrer" not in absent:
        yield f"The pot was stirred at {protocol.stir_rpm:g} rpm in a bath at {protocol.bath_c:g} °C."
    flows = [
        f"{sccm:g} sccm ({name})"
        for name, sccm in (("carrier", protocol.carrier_sccm), ("purge", protocol.purge_sccm))
        if sccm and name not in absent
    ]
    yield f"After each move, {protocol.mix_s:g} s were allowed for mixing and {protocol.settle_s:g} s for settling."
    if flows:
        yield f"Gas flows were set to {_listed(flows)}."
    first = next(iter(run.measured), None)
    sensor = f"an array of {counted(len(first.features), 'channel')}" if first else "the sensor"
    if protocol.exposures:
        yield (
            f"A reading by {sensor} was {counted(protocol.exposures, 'exposure')} of {protocol.sample_s:g} s, "
            f"with {protocol.purge_s:g} s of purge after each, and at least {protocol.long_purge_s:g} s of purge "
            "before the next reading."
        )
    else:
        yield f"A reading was the steady level of {sensor} over {protocol.sample_s:g} s."


def _outcome(run: Run, result: Result) -> Iterator[str]:
    subjects = [reading.subject for reading in run.measured]
    yield (
        f"The run took {counted(result.cycles, 'move')}, {result.rig_hours:.1f} h and "
        f"{sum(result.used_ml.values()):.1f} mL of liquid, with {counted(subjects.count('pot'), 'reading')} of the "
        f"pot, {subjects.count('target')} of the target and {subjects.count('known')} of known blends."
    )
    if earlier := [event for event in run.all(ev.Imported) if event.reading not in run.retracted]:
        yield f"It also used {counted(len(earlier), 'reading')} from before the run."
    if left_out := len(run.all(ev.Spoilt)) + len(run.retracted):
        yield f"It left out {counted(left_out, 'reading')} as spoilt or retracted."
    if amended := run.all(ev.Amended):
        yield f"It had {counted(len(amended), 'typed volume')} corrected afterwards."
    if dropped := ev.dropped_in(run.events):
        yield f"It left out {counted(len(dropped), 'channel')} that failed."
    yield from _verdict(result)
    for name, part in result.targets.items():
        yield f"Target {name}:"
        yield from _verdict(part)


def _verdict(result: Result) -> Iterator[str]:
    yield f"{title(result)}. {cause(result)}".rstrip()
    if result.recipe:
        parts = [
            f"{name} {digits.share(share)}{_interval(result, name)}" for name, share in result.recipe.items()
        ]
        yield f"The recipe, in volume fractions{' with 90 % intervals' * bool(result.intervals)}, was {_listed(parts)}."
    yield from rival_lines(result.rivals)
    yield from caveats(result.outcome, result.misfit, result.confusable)


def _interval(result: Result, name: str) -> str:
    if name in result.held:
        return " (given, not measured)"
    return f" ({digits.interval(*result.intervals[name])})" if result.intervals else ""


def _listed(items: Iterable[str]) -> str:
    *others, last = list(items) or ["nothing"]
    return f"{', '.join(others)} and {last}" if others else last
