"""The page that shows whether a calibration can be trusted."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.features import extract
from aromatwin.lab.calibration import text
from aromatwin.lab.pages.charts import GREY, Trace, colour, line, points
from aromatwin.lab.pages.kit import Block, Code, Facts, Figure, Heading, Headline, Page, Table, Text, Tone
from aromatwin.recordings.recording import Recording
from aromatwin.twin.fitting.blends import blend_means, far_apart
from aromatwin.twin.fitting.calibrate import Calibrated
from aromatwin.twin.fitting.holdout import rms, typical

REJECTED_TITLE = "Rejected fit to"
TONES: dict[str, Tone] = {"trust": "good", "caution": "warning", "reject": "bad"}
SHOWN_BLENDS = 4
SHOWN_REPEATS = 3
SHOWN_CHANNELS = 24
SHOWN_SAMPLES = 400
KEY_TITLES = {
    "noise_uv": "White noise, in thousandths of the signal's unit",
    "shared_noise": "Scatter of gain that the channels share",
    "channel_noise": "Scatter of each channel's own gain",
    "drift_per_h": "Drift of gain per hour",
    "baseline_drift_mv_per_h": "Drift of baseline per hour, in the signal's unit",
    "saturation": "Saturation of the carrier gas",
    "pump_error_ul": "Error of a stroke, in µL",
    "pump_bias": "Largest bias of a pump",
}


def calibration_page(done: Calibrated, path: Path) -> Page:
    source = done.calibration.source
    if done.rejected:
        return Page(f"{REJECTED_TITLE} {source}", [*_answer(done), *_errors(done), *_curves(done)])
    blocks = [
        *_answer(done),
        Code(text.PASTE, text.scenario_lines(done, path)),
        Heading("What the data could not determine"),
        *map(Text, done.calibration.undetermined),
    ]
    return Page(f"Calibration from {source}", [*blocks, *_errors(done), *_curves(done), *_values(done)])


def _answer(done: Calibrated) -> Iterator[Block]:
    score, verdict = done.score, done.verdict
    written = " No calibration was written." if done.rejected else ""
    yield Headline(text.TITLES[verdict.word], verdict.reason + written, TONES[verdict.word])
    yield Facts(
        {
            "Held-out error": text.percent(typical(score.error)),
            "Repeatability": f"{'' if score.from_repeats else '≤ '}{text.percent(typical(score.repeatability))}",
            "Ignoring the blend": text.percent(typical(score.spread)),
            "Readings": len(done.measurements),
            "Blends": done.evidence.blends,
            "Channels fitted": f"{len(done.sensor.live)} of {len(done.sensor.names)}",
        }
    )
    yield from map(Text, [text.figures(done), *done.notes])
    yield Heading("What to measure next")
    yield from map(Text, verdict.next_steps)


def _errors(done: Calibrated) -> Iterator[Block]:
    score, live = done.score, done.sensor.judged
    names = [done.sensor.names[number] for number in live]
    parts = np.array([score.error, score.repeatability, score.spread])
    header = ["Held-out error", "Repeatability", "Ignoring the blend"]

    def percents(values: Array) -> list[str]:
        return [text.percent(typical(part)) for part in values]

    yield Heading("Held-out blends")
    yield Text("Each reading is compared with a twin that was fitted without any reading of its blend.")
    measured, predicted = (
        np.array([extract(each)[live, -1] for each in recordings])
        for recordings in ([each.recording for each in done.measurements], done.held_out)
    )
    # Channels can differ a hundredfold in size.
    measured, predicted = np.array([measured, predicted]) / np.where(
        np.ptp(np.nan_to_num(measured), axis=0), rms(measured), 1
    )
    ends = [np.nanmin(measured), np.nanmax(measured)]
    labels = [each.label for each in done.measurements]
    traces = [line(ends, ends, "equal", GREY, "dot")] + [
        points(measured[:, place], predicted[:, place], name, colour(place), text=labels)
        for place, name in enumerate(names[:SHOWN_CHANNELS])
    ]
    yield Figure(
        f"{score.features[-1].capitalize()} of each reading",
        traces,
        "Measured",
        "Predicted",
        caption="As a share of each channel's rms.",
    )
    rows = [[name, *percents(parts[:, :, place])] for place, name in enumerate(score.features)]
    if curves := done.curve_score:
        rows.append(
            [*curves.features, *percents(np.array([curves.error, curves.repeatability, curves.spread]))]
        )
    caption = "An rms, as a share of the feature's own size; the median over channels."
    yield Table(["Feature", *header], rows, "By feature", caption, wide=False)
    rows = [[name, *percents(parts[:, place])] for place, name in enumerate(names)]
    yield Table(["Channel", *header], rows, "By channel", wide=False)
    compositions = [each.composition for each in done.measurements]
    shares = {name: [each.get(name, 0.0) for each in compositions] for name in done.source.model.names}
    rows = [[name, f"{min(own):.1%}", f"{max(own):.1%}"] for name, own in shares.items() if max(own)]
    yield Table(
        ["Liquid", "Least", "Most"],
        rows,
        "Blends covered",
        "Outside these, the twin extrapolates.",
        wide=False,
    )


def _curves(done: Calibrated) -> Iterator[Block]:
    if not done.measurements[0].recording.edges_s:
        return
    yield Heading("Measured and simulated curves")
    yield Text("Solid lines are measured. Dashed lines are the twin's, fitted without that blend.")
    repeats = [np.flatnonzero(done.blends == blend).tolist() for blend in _unlike_blends(done)]
    shown = dict(zip("ABCD", repeats, strict=False))
    yield Table(
        ["Blend", "Holds"], [[name, done.measurements[rows[0]].blend_name] for name, rows in shown.items()]
    )
    for channel in done.sensor.judged[:SHOWN_CHANNELS]:
        traces: list[Trace] = []
        for place, (name, rows) in enumerate(shown.items()):
            for row in rows[:SHOWN_REPEATS]:
                xy = _thinned(done.measurements[row].recording, channel)
                traces.append(line(*xy, name, colour(place), opacity=0.45, showlegend=row == rows[0]))
            traces.append(
                line(
                    *_thinned(done.held_out[rows[0]], channel), name, colour(place), "dash", showlegend=False
                )
            )
        # A metal oxide's resistance may fall a hundredfold.
        layout = {"yaxis": {"type": "log"}} if done.calibration.channels[channel].power else {}
        yield Figure(done.sensor.names[channel], traces, "Seconds since the valve opened", "Signal", layout)


def _values(done: Calibrated) -> Iterator[Block]:
    calibration, vapours = done.calibration, done.calibration.vapours
    fitted = calibration.twin.model_dump(exclude_unset=True)
    channels = [calibration.channels[number] for number in done.sensor.live]
    yield Heading("The twin's values")
    yield from map(Text, text.corrected(done))
    rows: list[list[object]] = [
        [title, key, fitted[key]] for key, title in KEY_TITLES.items() if key in fitted
    ]
    rows += [[f"Bias of the pump of {name}", "", bias] for name, bias in done.weighed.biases]
    yield Table(["Quantity", "Key of [twin]", "Value"], rows, "The rig")
    rows = [
        [each.name, each.baseline, each.relax_s, each.ratio, each.lag_s, each.bend, each.power or None]
        for each in channels
    ]
    header = ["Channel", "Baseline", "Relaxation (s)", "Modulus ratio", "Line lag (s)", "Bend", "Power law"]
    caption = "Different values can give one curve, so judge a fit by its curves."
    yield Table(header, rows, "The films", caption)
    for title, field in (("Gain per unit of activity", "gain"), ("Uptake time (s)", "uptake_s")):
        rows = [[each.name, *getattr(each, field).values()] for each in channels]
        yield Table(["Channel", *vapours], rows, title, wide=len(vapours) > 4)


def _unlike_blends(done: Calibrated) -> list[int]:
    names = done.source.model.names
    shares = np.array([[each.composition.get(name, 0.0) for name in names] for each in done.measurements])
    return sorted(far_apart(blend_means(shares, done.blends), SHOWN_BLENDS))


def _thinned(recording: Recording, channel: int) -> tuple[Array, Array]:
    step = len(recording.time_s) // SHOWN_SAMPLES + 1
    return (recording.time_s[::step] - recording.edges_s[0]).round(3), recording.signal[::step, channel]
