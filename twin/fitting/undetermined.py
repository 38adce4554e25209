"""What the data could not determine, in sentences."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from aromatwin.recordings.phrases import listed
from aromatwin.twin.fitting.blends import has_repeats
from aromatwin.twin.fitting.channel import split
from aromatwin.twin.fitting.curves import Curves
from aromatwin.twin.fitting.response import Headspaces
from aromatwin.twin.fitting.sensor import SensorFit, median_of_known
from aromatwin.twin.fitting.source import Measurement
from aromatwin.twin.fitting.weighings import Weighed

LOOSE = 0.25
"""A value is undetermined if the data leave this share of the prior's spread: a factor of 1.7 in a time."""
LOOSE_GAIN = 0.1
COLLINEAR = 0.01
OUTLIER_SIGMAS = 5.0


def sensor_undetermined(
    sensor: SensorFit, curves: Curves, gas: Headspaces, blends: NDArray[np.intp], unseen: Sequence[str]
) -> Iterator[str]:
    names = [sensor.names[number] for number in sensor.live]
    if silent := [name for name in sensor.names if name not in names]:
        yield f"Any response of {listed(silent)}: no signal there follows the blends, so the twin's is flat."
    if unseen:
        yield f"The response to {listed(unseen)}: no blend held it, so the twin makes one up."
    if not names:
        return

    def where(loose: NDArray[np.bool_]) -> str:
        return (
            "any channel"
            if loose.all()
            else listed([name for name, it in zip(names, loose, strict=True) if it])
        )

    fits = sensor.fitted.values()
    _, uptakes, others = (part > LOOSE for part in split(np.array([fit.error_ratios for fit in fits])))
    gains = np.array([fit.gain_errors for fit in fits]) > LOOSE_GAIN
    if tied := _tied(gas, sensor.vapours):
        yield f"The separate responses to {listed(tied)}: they always came in step. Blends like these are unaffected."
    remedy = "Blends richer in it, or longer exposures," if len(curves.turns_s) else "Blends richer in it"
    for vapour, loose in zip(sensor.vapours, gains.T, strict=True):
        if loose.any() and vapour not in tied:
            yield f"The gain for {vapour} on {where(loose)}. {remedy} would help."
    if not len(curves.turns_s):
        yield "Any time constant: there is no sample-and-purge cycle to fit, so the twin answers within seconds."
        yield (
            "The baseline, which was never read: it is whatever best explains these levels."
            if curves.steady
            else "The baseline: the twin's is 0, with peaks as high as these."
        )
    else:
        for vapour, loose in zip(sensor.vapours, uptakes.T, strict=True):
            if loose.any() and vapour not in tied:
                yield f"The uptake time of {vapour} on {where(loose)}."
        if (loose := others[:, 0] | others[:, 1]).any():
            yield f"Relaxation on {where(loose)}: other values give the same curves."
    if (loose := others[:, 3]).any():
        yield f"The non-linearity on {where(loose)}. Weaker and stronger blends would show it."
    if not gas.hours.any():
        yield "Drift: the table has no column of times. The gains keep the twin's default drift."
    elif others[:, 4].mean() > 0.5:
        yield f"Drift: {gas.hours.max():.2g} hours of readings are too few to tell it from noise."
    if not has_repeats(blends):
        yield (
            "The repeatability on its own: too few blends were repeated, so it is taken from the scatter about "
            "the fit, which includes any fault of the model."
        )


def setting_undetermined(weighed: Weighed, saturation: float) -> Iterator[str]:
    if weighed.pump_bias is None:
        yield "Pump error and bias: no dose was weighed, so the twin keeps its defaults. See --weighings."
    elif weighed.pump_error_ul is None:
        yield "Pump error: weigh three doses or more of one pump. The twin keeps its default."
    if weighed.saturation is None:
        yield f"Evaporation: no loss was weighed, so the gas is taken to be {saturation:.0%} saturated."
    yield "The fill effect, the mixing time and the headspace's lag, which are never fitted."


def outliers(sensor: SensorFit, measurements: Sequence[Measurement]) -> list[str]:
    """The labels of readings whose height lies far from the fit on most channels."""
    if not sensor.live:
        return []
    sizes = median_of_known(np.abs([fit.height_errors for fit in sensor.fitted.values()]))
    limit = OUTLIER_SIGMAS * max(1.5 * float(np.median(sizes)), 0.01)
    return [each.label for each, size in zip(measurements, sizes, strict=True) if size > limit]


def _tied(gas: Headspaces, vapours: Sequence[str]) -> list[str]:
    """Vapours whose levels, over all the readings, follow from those of the others."""
    unit = gas.levels / np.linalg.norm(gas.levels, axis=0)
    own = 1 / np.sqrt(np.diag(np.linalg.inv(unit.T @ unit + 1e-12 * np.eye(len(vapours)))))
    return [vapour for vapour, share in zip(vapours, own, strict=True) if share < COLLINEAR]
