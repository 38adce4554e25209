"""A run's result in words, for the terminal, the report and alerts alike."""

from pathlib import Path

from aromatwin.common import digits
from aromatwin.common.text import columns, quoted
from aromatwin.control import events as ev
from aromatwin.control.shutdown import BY_HAND, unconfirmed
from aromatwin.devices.roles import pump_key
from aromatwin.lab.rig.assemble import device_keys
from aromatwin.lab.runs.record import Run
from aromatwin.lab.runs.result import Result, summarise
from aromatwin.lab.runs.verdict_text import HEADLINES, caveats, headline, rival_lines, shares_text

MAX_NOTES = 3


def describe(run: Run) -> str:
    """The whole result, for the terminal."""
    result = summarise(run)
    totals = f"Cycles: {result.cycles}. Readings: {result.readings}. Rig hours: {result.rig_hours:.1f}."
    totals += f" Visits after set-up: {result.visits}."
    if result.recipe_error is not None:
        totals += f" Distance from the target's recipe: {digits.share(result.recipe_error)}."
    warnings = [
        f"{name}: {line}"
        for name, part in result.targets.items()
        for line in (*caveats(part.outcome, part.misfit, part.confusable), *rival_lines(part.rivals))
    ]
    lines = [totals, *warnings, *rival_lines(result.rivals), *remarks(run, result)]
    paragraphs = [
        still_on(run) and f"WARNING. {still_on(run)}",
        f"{title(result)}. {cause(result)}".rstrip(),
        columns(target_rows(result) if result.targets else liquid_rows(result)),
        "\n".join([*lines, *next_steps(result, run.folder)]),
    ]
    return "\n" + "\n\n".join(filter(None, paragraphs))


def brief(result: Result) -> str:
    """The end of a run in a few lines, for an alert."""
    parts = {f"{name}, {verdict_label(part)}": part for name, part in result.targets.items()} or {
        "Recipe": result
    }
    recipes = [f"{label}: {shares_text(part.recipe)}" for label, part in parts.items() if part.recipe]
    return "\n".join([f"{title(result)}. {result.reason}".rstrip(), *recipes])


def title(result: Result) -> str:
    """The headline of a run or of a queue."""
    if not result.targets:
        return headline(result.outcome, result.unique)
    matched = [part for part in result.targets.values() if part.outcome == "matched"]
    count = f"{len(matched)} of {len(result.targets)} targets matched in their sensor signal"
    if not_unique := sum(not part.unique for part in matched):
        count += f", {not_unique} of them by a recipe that is not unique"
    return f"{HEADLINES[result.outcome]}. {count}" if result.outcome in (None, *ev.UNFINISHED) else count


def target_rows(result: Result) -> list[list[str]]:
    """A header, then a row for each target of a queue."""
    rows = [["target", "outcome", *result.used_ml, "cycles", "hours"]]
    for name, part in result.targets.items():
        shares = [digits.share(part.recipe[liquid]) if part.recipe else "–" for liquid in result.used_ml]
        label = verdict_label(part) if part.rig_hours else "waiting"
        rows.append([name, label, *shares, str(part.cycles), f"{part.rig_hours:.1f}"])
    return rows


def verdict_label(result: Result) -> str:
    """For a table's cell."""
    if result.outcome == "matched" and not result.unique:
        return "matched, not unique"
    return (result.outcome or "not finished").replace("_", " ")


def still_on(run: Run) -> str:
    """What must be switched off by hand, if anything."""
    for event in reversed(run.events):
        if isinstance(event, ev.ShutDown) and event.failures:
            return unconfirmed(event.failures)
        if isinstance(event, ev.ShutDown | ev.Opened):
            break
    return ""


def cause(result: Result) -> str:
    """Why the run ended, less what `still_on` says."""
    return result.reason.partition(BY_HAND)[0].strip()


def remarks(run: Run, result: Result) -> list[str]:
    """What a reader must know besides the numbers."""
    lines = caveats(result.outcome, result.misfit, result.confusable)
    if result.held:
        lines.append(f"Held at the share that was given, and not measured: {', '.join(result.held)}.")
    lines += device_lines(run)
    if len(result.notes) > MAX_NOTES:
        return [
            *lines,
            f"The liquids rest on guesses and estimates; the report has {len(result.notes)} notes on them.",
        ]
    return [*lines, *result.notes]


def device_lines(run: Run) -> list[str]:
    """What was simulated, and what nothing checked."""
    if set(run.simulated) == set(device_keys(run.scenario)):
        return ["Every device was simulated."]
    names = {
        pump_key(liquid): liquid or "the drain"
        for liquid in [*run.scenario.liquids, None]
        if run.by_hand(liquid)
    }
    lists = {
        "Simulated": run.simulated,
        "Measured out by hand": list(names.values()),
        "Unmonitored": [key for key in run.unmonitored if key not in names],
    }
    return [f"{label}: {', '.join(items)}." for label, items in lists.items() if items]


def next_steps(result: Result, folder: Path | None = None) -> list[str]:
    """What to do about anything short of a unique match. A report names no `folder`, since it may be moved."""
    resume = (
        f"aromatwin resume {quoted(folder)}" if folder else "aromatwin resume DIR, with this run's folder."
    )
    place = folder or "this run's folder"
    carry_on = f"start a new run with search.readings_from set to {place}, which keeps what was learnt"
    if result.targets and result.outcome not in (None, *ev.UNFINISHED):
        steps = {name: next_steps(part, folder) for name, part in result.targets.items() if part.outcome}
        return [
            f"{', '.join(name for name in steps if line in steps[name])}: {line}"
            for line in dict.fromkeys(line for lines in steps.values() for line in lines)
        ]
    match result.outcome:
        case "matched" if result.unique:
            return []
        case "matched":
            return [
                "Any of these blends gives the signal. To learn which one the target is, leave out a liquid that "
                "reads like another, or add channels that tell them apart."
                if result.rivals or result.confusable
                else "Too few blends were read to rule out others. For more, run with --set search.stop_early=false."
            ]
        case "closest":
            return [
                "Check that the target was fresh and was read as the pot is. If so, it holds something that these "
                f"liquids lack: add a liquid, and {carry_on}."
            ]
        case "out_of_cycles":
            return [f"To go further, {carry_on}."]
        case "fault":
            return [f"Mend the fault and leave the pot in place. To go on: {resume}"]
        case "stopped":
            return [f"Leave the pot in place. To go on: {resume}"]
    return [f"If it is not running, to go on: {resume}"]


def liquid_rows(result: Result) -> list[list[str]]:
    """A header, then a row for each liquid."""
    table = {"liquid": list(result.used_ml)}
    if result.recipe:
        table["recipe"] = [digits.share(share) for share in result.recipe.values()]
    if result.intervals:
        table["90 % interval"] = [
            "held" if name in result.held else digits.interval(*ends)
            for name, ends in result.intervals.items()
        ]
    table["in the pot, mL"] = [digits.ml(volume_ml) for volume_ml in result.pot_ml.values()]
    table["used, mL"] = [digits.ml(volume_ml) for volume_ml in result.used_ml.values()]
    return [list(table), *map(list, zip(*table.values(), strict=True))]
