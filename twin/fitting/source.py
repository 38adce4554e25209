"""What there is to fit: readings, each with the blend that was read."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from aromatwin.chemistry.vapour import VapourModel
from aromatwin.recordings.recording import Recording
from aromatwin.twin.vial import Surroundings


@dataclass(frozen=True, eq=False)
class Measurement:
    label: str
    """Where the user finds it, such as `reading 4` or `line 7`."""
    amounts_ml: dict[str, float]
    at_s: float | None
    recording: Recording
    """Without valve turns, it gives only a level."""

    @property
    def composition(self) -> dict[str, float]:
        total_ml = sum(self.amounts_ml.values())
        return {name: volume_ml / total_ml for name, volume_ml in self.amounts_ml.items()}

    @property
    def blend_name(self) -> str:
        largest = sorted(self.composition.items(), key=lambda item: -item[1])[:6]
        return ", ".join(f"{100 * share:.3g} % {name}" for name, share in largest if share)


@dataclass(frozen=True, eq=False)
class Source:
    """Of a scenario it keeps what a controller may know, and no value of `[twin]`."""

    path: Path
    measurements: list[Measurement]
    """In the order of their times, where those are known."""
    model: VapourModel
    liquids: tuple[str, ...]
    """Those of the model that have a pump."""
    start_ml: Mapping[str, float]
    around: Surroundings
    saturation: float
    notes: tuple[str, ...] = ()
    heights: bool = False
    """Whether each recording is one sample, the height of a peak."""
    undescribed: tuple[str, ...] = ()
    """Liquids of which nothing is known, each taken as one vapour."""
    simulated_keys: tuple[str, ...] = ()
    """The keys of `[twin]` that the scenario changes, which would stand in the way of a calibration."""
