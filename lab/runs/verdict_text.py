"""A verdict and its caveats in words, for runs and suggestions alike. It imports nothing of the rig."""

from collections.abc import Iterable, Mapping

from aromatwin.common import digits
from aromatwin.control import events as ev

MAX_RIVALS = 3
HIGH_MISFIT = 2.0
HEADLINES: dict[ev.Outcome | None, str] = {
    "matched": "Matched: the blend's sensor signal equals the target's, within the sensor's repeatability",
    "closest": "Closest: these liquids cannot make the target's sensor signal",
    "out_of_cycles": "Out of cycles: this is the best recipe so far",
    "stopped": "Stopped",
    "fault": "Stopped by a fault",
    None: "Not finished: the run goes on, was killed, or was corrected after its end",
}


def headline(outcome: ev.Outcome | None, unique: bool = True) -> str:
    if outcome == "matched" and not unique:
        return "The signal is matched, but the recipe is not unique: other blends may read the same"
    return HEADLINES[outcome]


def caveats(outcome: str | None, misfit: float | None, confusable: Iterable[tuple[str, str]]) -> list[str]:
    lines = [f"The sensor cannot tell {one} from {other}: trust only their sum." for one, other in confusable]
    if misfit is not None and (outcome == "closest" or misfit > HIGH_MISFIT):
        signal = "The closest signal" if outcome == "closest" else "This recipe's signal"
        lines.insert(
            0, f"{signal} is off by {misfit:.1f} times the sensor's repeatability; about 1 is a match."
        )
    return lines


def rival_lines(rivals: list[dict[str, float]]) -> list[str]:
    lines = [f"Also fits the readings: {shares_text(rival)}." for rival in rivals[:MAX_RIVALS]]
    return lines + [f"So do {len(rivals) - MAX_RIVALS} more."] * (len(rivals) > MAX_RIVALS)


def shares_text(shares: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {digits.share(share)}" for name, share in shares.items())
