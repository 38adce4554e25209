"""The baseline for the paper's network: ridge regression on the same input."""

from collections.abc import Callable

import numpy as np

from aromatwin.design.library import Library
from aromatwin.design.panel import Panel
from aromatwin.design.spectra import MZ, Array, normalised

IN_RANGE = MZ >= 51
"""The paper leaves out the masses of solvents."""


def paper_ridge(library: Library, panel: Panel) -> Callable[[Array], Array]:
    """A function from spectra, rows x `MZ`, to scores. Leave-one-out on `panel` picks the penalty."""
    from sklearn.linear_model import RidgeCV

    rows, spectra = panel.with_spectra(library)
    ridge = RidgeCV(np.geomspace(0.01, 1000, 21)).fit(normalised(spectra[:, IN_RANGE]), panel.scores[rows])
    return lambda asked: np.asarray(ridge.predict(normalised(asked[:, IN_RANGE])).reshape(len(asked), -1))
