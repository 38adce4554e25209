"""Saving a model, and loading one of either kind."""

from pathlib import Path

import numpy as np

from aromatwin.common.errors import UserError
from aromatwin.design import archive
from aromatwin.design.models import KernelModel, Model, Scale
from aromatwin.design.smell.impressions import FormulaModel


def save_model(model: Model, path: Path) -> None:
    scale = model.scale
    facts = {"model": model.kind, "panel": scale.panel, "descriptors": scale.descriptors}
    ranges = np.array([scale.mean, scale.spread, scale.lowest, scale.highest])
    archive.save(path, "model", facts, model.arrays() | {"scale": ranges})


def load_model(path: Path) -> Model:
    with archive.opened(path, "model", "run `aromatwin design train` again") as (facts, arrays):
        scale = Scale(facts["panel"], facts["descriptors"], *arrays.pop("scale"))
        if facts["model"] == KernelModel.kind:
            references = [arrays[f"view{number}"] for number in range(3)]
            own = archive.part("formulas", arrays)
            return KernelModel(
                scale,
                references,
                arrays["weights"],
                arrays["error_line"],
                arrays["novelty_cost"],
                formulas=FormulaModel.from_arrays(own) if own else None,
                profile_weights=arrays.get("profile_weights"),
            )
        try:
            from aromatwin.design.paper.model import PaperModel
        except ModuleNotFoundError:
            raise UserError(
                f'{path} is a paper model, which needs torch. In the aromatwin folder, run: pip install ".[design]"'
            ) from None
        return PaperModel.from_arrays(scale, arrays)
