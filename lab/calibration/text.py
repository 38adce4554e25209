"""A calibration's result, for people and as JSON."""

from pathlib import Path

import numpy as np
import tomli_w

from aromatwin.lab.scenario.model import ProtocolSection
from aromatwin.recordings.phrases import listed
from aromatwin.twin.calibration import rounded
from aromatwin.twin.fitting.calibrate import Calibrated
from aromatwin.twin.fitting.holdout import typical
from aromatwin.twin.settings import MADE_UP_KEYS

TITLES = {
    "trust": "Trust this twin",
    "caution": "Use this twin with caution",
    "reject": "Do not use this twin",
}
PASTE = "To use it, paste this at the end of a scenario, in place of any earlier calibration's lines"


def percent(share: float) -> str:
    return f"{_shown(share):g}%"


def _shown(share: float) -> float:
    return round(rounded(100 * share, digits=3), 4)


def figures(done: Calibrated) -> str:
    """The held-out error beside what it should be compared with."""
    score = done.score
    error, repeatability = typical(score.error), typical(score.repeatability)
    # Without repeats, a poor model would raise its own yardstick.
    yardstick = "repeatability" if score.from_repeats else "scatter about the fit"
    text = f"Held-out blends are predicted to {percent(error)}"
    if score.ratio is not None:
        text += (
            f", {_shown(error) / _shown(repeatability):.1f} times the {yardstick} of {percent(repeatability)}"
        )
    text += (
        f". Ignoring the blend gives {percent(typical(score.spread))}. Each is the median over the features of "
        f"{_channels(done)}, from {len(done.measurements)} readings of {done.evidence.blends} blends."
    )
    if curves := done.curve_score:
        text += (
            f" Whole curves are predicted to {percent(typical(curves.error))}, against a {yardstick} of "
            f"{percent(typical(curves.repeatability))}."
        )
    elif not done.source.heights:
        text += (
            " The percentages count from a baseline that was guessed, so compare them only with each other."
        )
    return text


def _channels(done: Calibrated) -> str:
    judged, count = len(done.sensor.judged), len(done.sensor.names)
    if judged < count:
        return f"{judged} of the {count} channels (the rest do not follow the blends)"
    return f"{count} channels" if count > 1 else "the one channel"


def corrected(done: Calibrated) -> list[str]:
    """A sentence on the learnt correction, if there is one."""
    if not (correction := done.calibration.correction):
        return []
    return [
        f"The physics left a pattern on {listed(list(correction.weights))}, which a learnt correction takes out."
    ]


def scenario_lines(done: Calibrated, path: Path) -> str:
    """A `[set]` table, which wins over whatever the scenario's own tables say.

    The controller never reads `[twin]`, so it is told the weighed values separately.
    """
    weighed, fitted = done.weighed, done.calibration.twin
    keys: dict[tuple[str, ...], object] = {("twin", "calibration"): path.resolve().as_posix()}
    for key in done.source.simulated_keys:
        if key in MADE_UP_KEYS or key in fitted.model_fields_set:
            keys["twin", key] = getattr(fitted, key)
    keys |= {("liquids", name, "vapours", name): 1.0 for name in done.source.undescribed}
    if weighed.saturation is not None:
        keys["pot", "saturation"] = round(weighed.saturation, 3)
    if weighed.pump_bias is not None:
        keys["pumps", "bias"] = round(weighed.pump_bias, 4)
    if weighed.pump_error_ul is not None:
        keys["pumps", "error_ul"] = keys["twin", "pump_error_ul"] = round(weighed.pump_error_ul, 1)
    keys |= {("protocol", key): value for key, value in _protocol(done).items()}
    return "\n".join(["[set]", *(_dotted(parts, value) for parts, value in keys.items())])


def _dotted(parts: tuple[str, ...], value: object) -> str:
    tables = [tomli_w.dumps({name: 0}).removesuffix(" = 0\n") for name in parts[:-1]]
    return ".".join([*tables, tomli_w.dumps({parts[-1]: value}).strip()])


def _protocol(done: Calibrated) -> dict[str, object]:
    """Where the readings differ from the usual protocol. Peak heights say nothing of theirs."""
    usual, recordings = ProtocolSection(), [each.recording for each in done.measurements]
    exposures = min(len(each.recording.exposures_s) for each in done.source.measurements)
    keys: dict[str, object] = (
        {} if done.source.heights or exposures == usual.exposures else {"exposures": exposures}
    )
    if exposures:
        phases_s = np.median([np.diff([*each.edges_s, each.time_s[-1]])[:2] for each in recordings], axis=0)
        row_s = recordings[0].step_s
        for key, phase_s in zip(("sample_s", "purge_s"), phases_s.tolist(), strict=True):
            # A log times the valve only to within a row.
            set_s = round(phase_s, 0 if abs(phase_s - round(phase_s)) < 1.01 * row_s else 1)
            if round(phase_s) != getattr(usual, key):
                keys[key] = min(max(set_s, 1.0), 3600.0)
    return keys


def as_fields(done: Calibrated, path: Path, page: Path) -> dict[str, object]:
    score, curves = done.score, done.curve_score
    return {
        "verdict": done.verdict.word,
        "reason": done.verdict.reason,
        "measure_next": list(done.verdict.next_steps),
        "calibration": None if done.rejected else str(path),
        "snippet": None if done.rejected else scenario_lines(done, path),
        "page": str(page),
        "readings": len(done.measurements),
        "blends": done.evidence.blends,
        "channels": list(done.sensor.names),
        "held_out_error": typical(score.error),
        "repeatability": typical(score.repeatability),
        "repeatability_from": "repeats" if score.from_repeats else "scatter about the fit",
        "ratio": score.ratio,
        "spread": typical(score.spread),
        "explained": done.evidence.explained,
        "curve_error": typical(curves.error) if curves else None,
        "curve_repeatability": typical(curves.repeatability) if curves else None,
        "corrected": list(done.calibration.correction.weights) if done.calibration.correction else [],
        "twin": done.calibration.twin.model_dump(exclude_unset=True),
        "pump_biases": dict(done.weighed.biases),
        "undetermined": done.calibration.undetermined,
        "notes": list(done.notes),
    }


def as_text(done: Calibrated, path: Path, page: Path) -> str:
    verdict = done.verdict
    lines = [f"Verdict: {verdict.word}. {verdict.reason}", figures(done)]
    lines += [*done.notes] if done.rejected else [*corrected(done), *done.notes]
    lines += ["", "What to measure next:", *(f"- {step}" for step in verdict.next_steps), ""]
    if done.rejected:
        return "\n".join([*lines, f"No calibration was written. {page} shows the fit."])
    lines += ["Not determined:", *(f"- {sentence}" for sentence in done.calibration.undetermined)]
    return "\n".join([*lines, "", f"Wrote {path} and {page}. {PASTE}:", "", scenario_lines(done, path)])
