"""A plan's answer, as values and as text."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from aromatwin.common import digits
from aromatwin.common.text import columns
from aromatwin.lab.planning.channels import ALLOWED_GROWTH, Channels
from aromatwin.lab.planning.forecast import Forecast, Spread
from aromatwin.recordings.phrases import counted, listed

Verdict = Literal["good", "confusable", "not_unique", "cannot_make", "no_verdict", "fault"]
MOST_PAIRS = 10
FEWEST_FOR_A_RANGE = 5
UNCALIBRATED = (
    "This rests on an uncalibrated twin, whose sensor is made up. Take the hours and liquid as a guide. The error, "
    "and which liquids read alike, may be quite different on your sensor: fit it with `aromatwin calibrate`."
)


@dataclass(frozen=True)
class Pair:
    liquids: tuple[str, str]
    least_swap: float
    """The least share of the pot that shows in one reading when one liquid replaces the other. At most 1."""


@dataclass(frozen=True, repr=False)
class Answer:
    """What `plan` found. Print it for the text of `aromatwin plan`."""

    liquids: list[str]
    """Those that the rest of the answer is for."""
    left_out: list[str]
    """The rest of the shelf, with `load`."""
    calibrated: bool
    forecast: Forecast
    targets: dict[str, Forecast]
    """For a queue, by name."""
    pairs: list[Pair]
    """Every pair of liquids, the most alike first."""
    confusable: list[tuple[str, str]]
    max_error: float | None
    channels: Channels | None
    """None if each seed draws another sensor array."""
    notes: list[str]

    @property
    def told_apart(self) -> bool | None:
        """Whether the sensor tells the liquids apart. None if no run came far enough to show it."""
        if self.confusable:
            return False
        return None if self.forecast.unique is None else self.forecast.unique >= 0.5

    @property
    def verdict(self) -> Verdict:
        """The gravest thing that the usual run of any target meets."""
        outcomes = {each.outcome for each in self.targets.values() or [self.forecast]}
        gravest_first: dict[Verdict, object] = {
            "fault": "fault" in outcomes,
            "cannot_make": "closest" in outcomes,
            "confusable": self.confusable,
            "no_verdict": "out_of_cycles" in outcomes,
            "not_unique": not self.told_apart,
        }
        return next((verdict for verdict, holds in gravest_first.items() if holds), "good")

    @property
    def result(self) -> dict[str, Any]:
        """What `aromatwin plan --json` prints, as plain values."""
        channels = self.channels
        result = {
            "verdict": self.verdict,
            "told_apart": self.told_apart,
            "calibrated": self.calibrated,
            "liquids": self.liquids,
            "left_out": self.left_out,
            **_flat(self.forecast),
            "confusable": self.confusable,
            "pairs": [asdict(pair) for pair in self.pairs],
            "channels": channels and channels.keep,
            "with_channels": channels and channels.forecast and _flat(channels.forecast),
            "targets": [{"name": name, **_flat(each)} for name, each in self.targets.items()],
            "notes": [UNCALIBRATED] * (not self.calibrated) + self.notes,
        }
        plain: dict[str, Any] = json.loads(json.dumps(result))
        return plain

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, _paragraphs(self)))


def _flat(forecast: Forecast) -> dict[str, object]:
    """Medians under the keys that a run's result has, and their ranges apart."""
    spreads = {key: value for key, value in vars(forecast).items() if isinstance(value, Spread)}
    return {
        "outcome": forecast.outcome,
        **vars(forecast),
        **{key: spread.median for key, spread in spreads.items()},
        "used_ml_by_liquid": {name: spread.median for name, spread in forecast.used_ml_by_liquid.items()},
        "ranges": {key: (spread.low, spread.high) for key, spread in spreads.items()},
    }


def _paragraphs(answer: Answer) -> Iterator[str]:
    forecast = answer.forecast
    if answer.left_out:
        yield f"Load {', '.join(answer.liquids)}. Leave {listed(answer.left_out)} on the shelf."
    yield "\n".join([_headline(answer), *_error_lines(answer), *_pair_lines(answer)])
    yield UNCALIBRATED * (not answer.calibrated)
    outcomes = ", ".join(f"{count} {_words(outcome)}" for outcome, count in forecast.outcomes.items())
    of_targets = f" of {len(answer.targets)} targets" * bool(answer.targets)
    yield f"From {counted(forecast.runs, 'simulated run')}{of_targets} ({outcomes}):\n{_figures(forecast)}"
    yield _queue(answer.targets)
    yield _channel_advice(answer)
    yield "\n".join(answer.notes)


def _headline(answer: Answer) -> str:
    def ending(outcome: str) -> str:
        return (
            listed([name for name, each in answer.targets.items() if each.outcome == outcome]) or "the target"
        )

    match answer.verdict:
        case "good":
            return "These liquids can be told apart on this sensor. Expect a match with a single recipe."
        case "confusable":
            return "Not all of these liquids can be told apart on this sensor."
        case "not_unique":
            return (
                "Expect a match, but not a single recipe: other blends read too nearly the same. "
                "Load fewer liquids, or use more channels."
            )
        case "cannot_make":
            return f"These liquids cannot make {ending('closest')}. Expect only the closest blend, or add a liquid."
        case "no_verdict":
            return (
                f"Expect the run to use up its moves before a verdict on {ending('out_of_cycles')}. "
                "Raise search.max_cycles, or load fewer liquids."
            )
    return f"Expect the run to end in a fault. {answer.forecast.fault}"


def _error_lines(answer: Answer) -> Iterator[str]:
    error = answer.forecast.recipe_error
    if answer.max_error and not error:
        yield "The target has no true recipe in these liquids, so --max-error does not apply."
    if answer.max_error and error and error.median > answer.max_error:
        yield f"The error to expect, {digits.share(error.median)}, is above the {answer.max_error:g} that will do."


def _pair_lines(answer: Answer) -> Iterator[str]:
    for one, other in answer.confusable[:MOST_PAIRS]:
        yield f"{one} and {other} read alike, so only their sum will be known. Leave one of them out."
    if len(answer.confusable) > MOST_PAIRS:
        yield f"So do {counted(len(answer.confusable) - MOST_PAIRS, 'more pair')}."
    if answer.told_apart:
        (one, other), swap = answer.pairs[0].liquids, answer.pairs[0].least_swap
        percent = digits.fixed(100 * swap, 0, 1)
        yield f"The most alike are {one} and {other}: a reading just shows a swap of about {percent} % of the pot."


def _figures(forecast: Forecast) -> str:
    measures: list[tuple[str, Spread | None, Callable[[float], str]]] = [
        ("Recipe error, volume fraction", forecast.recipe_error, digits.share),
        ("Width of a 90 % interval", forecast.interval_width, digits.share),
        ("Moves", forecast.moves, "{:.0f}".format),
        ("Rig hours", forecast.rig_hours, "{:.2f}".format),
        ("Visits after set-up", forecast.visits, "{:.0f}".format),
        ("Liquid used, mL", forecast.used_ml, "{:.1f}".format),
        *((f"  {name}", spread, "{:.1f}".format) for name, spread in forecast.used_ml_by_liquid.items()),
    ]
    rows = [
        [label, shown(spread.median), f"{shown(spread.low)} to {shown(spread.high)}"]
        for label, spread, shown in measures
        if spread
    ]
    shown_columns = 3 if forecast.runs >= FEWEST_FOR_A_RANGE else 2
    return columns([row[:shown_columns] for row in [["", "Median", "8 runs in 10"], *rows]])


def _queue(targets: dict[str, Forecast]) -> str:
    rows = [
        [
            name,
            _words(each.outcome),
            digits.share(each.recipe_error.median) if each.recipe_error else "-",
            f"{each.rig_hours.median:.2f}",
            f"{each.used_ml.median:.1f}",
        ]
        for name, each in targets.items()
    ]
    return columns([["Target", "Usual outcome", "Recipe error", "Rig hours", "mL"], *rows]) if rows else ""


def _channel_advice(answer: Answer) -> str:
    if (channels := answer.channels) is None:
        return "To learn which channels will do, calibrate the twin or fix its array with twin.array_seed."
    if channels.of == 1:
        return ""
    if (fewer := channels.forecast) is None:
        if not answer.told_apart:
            return f"Keep all {channels.of} channels: even together they do not single out a recipe."
        stated = answer.forecast.recipe_error and answer.max_error
        goal = f"of {stated:g}" if stated else f"within {ALLOWED_GROWTH:g} times this"
        return f"Keep all {channels.of} channels: no smaller set was shown to end the same way with an error {goal}."
    error = f"an error of {digits.share(fewer.recipe_error.median)} in " if fewer.recipe_error else ""
    return (
        f"{len(channels.keep)} of the {channels.of} channels will do: {', '.join(channels.keep)}. With only these, "
        f"{counted(fewer.runs, 'run')} gave {error}{fewer.rig_hours.median:.2f} hours."
    )


def _words(outcome: str) -> str:
    return outcome.replace("_", " ")
