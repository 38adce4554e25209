"""From readings and weighings to a calibration, with the evidence for it."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.arrays import Array
from aromatwin.common.errors import UserError
from aromatwin.recordings.recording import Recording
from aromatwin.twin.calibration import FORMAT, Calibration, StoredCorrection, rounded
from aromatwin.twin.fitting import holdout
from aromatwin.twin.fitting.blends import blend_numbers
from aromatwin.twin.fitting.correction import learn_correction
from aromatwin.twin.fitting.curves import Curves, curves_of, of_one_protocol
from aromatwin.twin.fitting.response import Headspaces
from aromatwin.twin.fitting.sensor import (
    SensorFit,
    baseline_drift_per_h,
    fit_sensor,
    gain_noise,
    white_noise,
)
from aromatwin.twin.fitting.source import Measurement, Source
from aromatwin.twin.fitting.undetermined import outliers, sensor_undetermined, setting_undetermined
from aromatwin.twin.fitting.verdict import Evidence, Verdict, gather_evidence, judge
from aromatwin.twin.fitting.weighings import Weighed, fit_weighings, vial_physics
from aromatwin.twin.settings import MAX_CHANNELS, TwinSection

MIN_BLENDS = 3
MAX_VAPOURS = 64
MAX_SIZE = 1_000_000
"""Readings x vapours x channels."""
TREND_SPANS = 2
"""The twin follows the measured drift for this many times as long as it was measured."""


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A fit and its verdict. The `calibration` of a rejected one is only there to be looked at."""

    verdict: Verdict
    evidence: Evidence
    calibration: Calibration
    source: Source
    measurements: list[Measurement]
    blends: NDArray[np.intp]
    """For each measurement, the number of its blend."""
    sensor: SensorFit
    held_out: list[Recording]
    """For each measurement, what a twin fitted without its blend gives."""
    score: holdout.HeldOutError
    curve_score: holdout.HeldOutError | None
    weighed: Weighed
    notes: tuple[str, ...]

    @property
    def rejected(self) -> bool:
        return self.verdict.word == "reject"


def fit_twin(
    source: Source,
    features: holdout.FeatureSet,
    weighings: Path | None = None,
    encoding: str | None = None,
    progress: holdout.Progress = lambda done, total: None,
) -> Calibrated:
    model = source.model
    measurements, left_out = of_one_protocol(source.measurements, source.path)
    shares = [[each.composition.get(name, 0.0) for name in model.names] for each in measurements]
    blends = blend_numbers(np.reshape(shares, (-1, len(model.names))))
    if (count := len(set(blends.tolist()))) < MIN_BLENDS:
        raise UserError(
            f"{source.path} has readings of {count} known blends. Measure at least {MIN_BLENDS} different ones; "
            "twelve, with one of them read four times, make a good calibration."
        )
    weighed = fit_weighings(weighings, source, encoding) if weighings else Weighed()
    saturation = weighed.saturation or source.saturation or TwinSection().saturation
    recordings = [each.recording for each in measurements]
    levels = _headspaces(source, measurements, saturation)
    seen = levels.max(axis=0) > 0
    vapours = tuple(vapour.name for vapour, there in zip(model.vapours, seen, strict=True) if there)
    _require_size(source.path, len(recordings), len(vapours), len(recordings[0].channels))

    curves, gas = curves_of(recordings, source.heights), _in_series(measurements, levels[:, seen])
    sensor = fit_sensor(curves, gas, recordings[0].channels, vapours)
    held_out = holdout.predict_held_out(sensor, curves, gas, recordings, blends, progress)
    compared = recordings, sensor.predict(gas, recordings), held_out
    sensor = replace(sensor, correction=learn_correction(sensor, recordings, gas, blends))
    score = holdout.feature_score(sensor, compared, blends, features)
    unseen = [vapour.name for vapour in model.vapours if vapour.name not in vapours]
    values = np.array([features.extract(each).ravel() for each in recordings])
    evidence = gather_evidence(
        score, values, gas, measurements, blends, outliers(sensor, measurements), unseen
    )
    verdict = judge(evidence)

    settings, noise_scale = _sensor_settings(sensor, curves, gas, recordings, blends)
    settings |= {
        "saturation": saturation,
        "pump_error_ul": weighed.pump_error_ul,
        "pump_bias": weighed.pump_bias,
    }
    fitted = {key: rounded(value) for key, value in settings.items() if value is not None}
    calibration = Calibration(
        format=FORMAT,
        source=source.path.resolve().name,
        verdict=verdict.word,
        undetermined=[
            *sensor_undetermined(sensor, curves, gas, blends, unseen),
            *setting_undetermined(weighed, saturation),
        ],
        unseen=unseen,
        trend_s=rounded(TREND_SPANS * 3600 * gas.hours.max()),
        twin=TwinSection.model_validate({"channels": len(sensor.names)} | fitted),
        channels=[
            channel.model_copy(update={"unit": unit}) if unit else channel
            for channel, unit in zip_longest(sensor.channels(noise_scale), recordings[0].units)
        ],
        correction=StoredCorrection.of(sensor.correction, sensor.names, vapours)
        if sensor.correction
        else None,
    )
    return Calibrated(
        verdict,
        evidence,
        calibration,
        source,
        measurements,
        blends,
        sensor,
        held_out,
        score,
        holdout.curve_score(sensor, compared, blends) if len(curves.turns_s) else None,
        weighed,
        (*source.notes, *left_out),
    )


def _require_size(path: Path, readings: int, vapours: int, channels: int) -> None:
    if not 0 < vapours <= MAX_VAPOURS or channels > MAX_CHANNELS or readings * vapours * channels > MAX_SIZE:
        raise UserError(
            f"{path} has {readings:,} readings of {vapours} vapours on {channels} channels. A calibration takes "
            f"1 to {MAX_VAPOURS} vapours, {MAX_CHANNELS} channels, and {MAX_SIZE:,} for the product of all three."
        )


def _headspaces(source: Source, measurements: list[Measurement], saturation: float) -> Array:
    """Readings x vapours, as the twin has them once a vial has settled."""
    model, around, physics = source.model, source.around, vial_physics(saturation)
    return np.array(
        [
            model.equilibrium(model.parts_ml(each.amounts_ml), around.bath_c).levels
            * physics.saturation_of(sum(each.amounts_ml.values()), around.flow_sccm)
            for each in measurements
        ]
    )


def _in_series(measurements: list[Measurement], levels: Array) -> Headspaces:
    at_s = np.array([each.at_s or 0.0 for each in measurements])
    gap_s = np.diff(at_s, prepend=-np.inf)
    # Times too coarse to lie a recording apart say nothing of what carried over.
    gap_s[gap_s <= [np.ptp(each.recording.edges_s or [0]) for each in measurements]] = np.inf
    return Headspaces(levels, (at_s - at_s[0]) / 3600, np.roll(levels, 1, axis=0), gap_s)


def _sensor_settings(
    sensor: SensorFit, curves: Curves, gas: Headspaces, recordings: list[Recording], blends: NDArray[np.intp]
) -> tuple[dict[str, float | None], Array]:
    """Keys of `[twin]`, and each channel's noise as a multiple of the array's."""
    shared, own = gain_noise(sensor, blends)
    settings: dict[str, float | None] = {"shared_noise": min(shared, 1.0), "channel_noise": min(own, 1.0)}
    noise_scale = np.ones(len(sensor.names))
    if (white := white_noise(recordings)) is not None:
        usual = float(np.sqrt(np.mean(white[sensor.judged] ** 2)))
        noise_scale = white / usual if usual else noise_scale
        settings |= {"noise_uv": 1000 * usual, "rate_hz": float(np.clip(1 / recordings[0].step_s, 0.1, 1000))}
    if gas.hours.any():
        settings["drift_per_h"] = min(sensor.drift_per_h, 1.0)
    settings["baseline_drift_mv_per_h"] = baseline_drift_per_h(curves, gas, noise_scale) or 0.0
    return settings, noise_scale
