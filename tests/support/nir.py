"""Real spectra of known blends at five temperatures (Wülfert, Kok and Smilde, Anal. Chem. 70, 1761, 1998)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aromatwin.control import Blender, MoveLimits


@dataclass(frozen=True)
class Trial:
    recipe: np.ndarray
    target: np.ndarray
    target_c: float
    blends: np.ndarray
    spectra: np.ndarray
    temperatures_c: np.ndarray


def nir_trials(folder, readings, mixed, seed):
    """Each recipe as the target, with `readings` of the others drawn at random, at one temperature or at any.

    With more readings than there are other recipes, those are read at every temperature.
    """
    table = pd.read_csv(folder / "nir" / "nir.csv")
    blends, spectra = table.iloc[:, :3].to_numpy(), table.filter(like="ch").to_numpy()
    temperatures_c = table["temperature"].to_numpy()
    recipes = np.unique(blends.round(3), axis=0, return_inverse=True)[1].ravel()
    rng, numbers, levels_c = np.random.default_rng(seed), np.unique(recipes), np.unique(temperatures_c)
    for withheld in numbers:
        chosen = [withheld, *rng.permutation(numbers[numbers != withheld])[:readings]]
        wanted_c = np.broadcast_to(rng.choice(levels_c, len(chosen) if mixed else 1), len(chosen))
        target, *rows = (
            np.flatnonzero((recipes == recipe) & (temperatures_c == at_c))[0]
            for recipe, at_c in zip(chosen, wanted_c, strict=True)
        )
        if readings >= len(numbers):
            rows = np.flatnonzero(recipes != withheld)
        yield Trial(
            blends[target], spectra[target], wanted_c[0], blends[rows], spectra[rows], temperatures_c[rows]
        )


def signal_estimate(trial, told_temperature=False):
    def conditions(at_c):
        return {"temperature": at_c} if told_temperature else None

    blender = Blender([1, 1, 1], MoveLimits(0.3, 1.5))
    blender.observe_target(trial.target, conditions=conditions(trial.target_c))
    for blend, spectrum, at_c in zip(trial.blends, trial.spectra, trial.temperatures_c, strict=True):
        blender.observe(blend, spectrum, conditions=conditions(at_c))
    return blender.best()
