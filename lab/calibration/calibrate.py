"""A calibration, judged by the features that the strategies use."""

from pathlib import Path

from aromatwin.control.features import extract
from aromatwin.recordings.roles import LEVEL, PEAK_FEATURES
from aromatwin.twin.fitting.calibrate import Calibrated, fit_twin
from aromatwin.twin.fitting.holdout import FeatureSet, Progress
from aromatwin.twin.fitting.source import Source


def calibrate(
    source: Source,
    weighings: Path | None = None,
    encoding: str | None = None,
    progress: Progress = lambda done, total: None,
) -> Calibrated:
    """Fit the twin to what `read_source` found, and to a table of weighings if there is one.

    Returns:
        The fit with its `verdict`. Write its `calibration` only if it is not `rejected`.

    Raises:
        UserError: There are too few blends, or a weighing makes no sense.
    """
    peaks = all(each.recording.exposures_s for each in source.measurements)
    return fit_twin(
        source, FeatureSet(PEAK_FEATURES if peaks else LEVEL, extract), weighings, encoding, progress
    )
