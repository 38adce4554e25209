"""A lab's own small panel: how well its descriptors are predicted for other molecules.

    python benchmarks/design_own_panel.py

Random handfuls of DREAM's molecules stand in for the lab's. The model beneath has seen none of DREAM's descriptors
but intensity, which is left out here with pleasantness. The baseline is the same model with the names hidden.
"""

import numpy as np

from aromatwin.design.formulas import Material, formula_of
from aromatwin.design.smell.evidence import Ratings
from aromatwin.design.smell.impressions import FormulaModel
from aromatwin.design.smell.training import train_scorer
from aromatwin.lab.designing.home import open_model, open_store

SIZES, DRAWS, TESTED = (10, 20, 50), 6, 200


def main():
    store, nose, random = open_store(), open_model().formulas.nose, np.random.default_rng(2026)
    names, scores = store.panel.descriptors[2:], store.panel.scores[:, 2:]
    formulas = [formula_of([(Material(store.library.find(key)), 1)]) for key in store.panel.keys]

    def mean_r(descriptors, rated, tested):
        scorer = train_scorer(nose, Ratings("own", descriptors, formulas, scores).rows(rated), False)[0]
        found = FormulaModel(nose, scorer).predict([formulas[row] for row in tested]).scores
        return np.corrcoef(found.T, scores[tested].T).diagonal(len(names)).mean()

    print("Samples  mean r  with the names hidden")
    for size in SIZES:
        draws = [np.split(random.permutation(len(formulas))[: size + TESTED], [size]) for _ in range(DRAWS)]
        hidden = [f"#{number}" for number in range(len(names))]
        named, nameless = (np.mean([mean_r(one, *draw) for draw in draws]) for one in (names, hidden))
        print(f"{size:7} {named:7.2f} {nameless:7.2f}")


if __name__ == "__main__":
    main()
