"""How much of a predicted change a real panel sees, and how much the judges of `design_edit.py` see of it.

    python benchmarks/design_judges.py

Nobody has smelt an edit. The nearest thing is a pair of the panel's mixtures that share at least half of their parts.
Both are withheld from the model and the judges. As a search does, this picks the words that the model expects to
rise from one to the other by as much as a wish asks for.
"""

from dataclasses import replace
from itertools import permutations

import numpy as np
from design_edit import judges_of

from aromatwin.design.smell.headspace import blends_of
from aromatwin.design.smell.training import train_nose
from aromatwin.lab.designing.home import open_model, open_store

FOLDS, LEAST_RISE, MOST_RISE = 3, 0.25, 0.5


def main():
    store, catalogue = open_store(), open_model().formulas.nose.catalogue
    ratings, random = store.evidence.mixtures, np.random.default_rng(2026)
    mixed = random.permutation(
        np.flatnonzero([len(one.materials) > 1 and one.has_structures for one in ratings.formulas])
    )
    rises, pairs = [], 0
    for fold in range(FOLDS):
        rest = ratings.rows(np.setdiff1d(np.arange(len(ratings.formulas)), mixed[fold::FOLDS]))
        tested, evidence = ratings.rows(mixed[fold::FOLDS]), replace(store.evidence, mixtures=rest)
        nose, (molecules, blends) = train_nose(catalogue, evidence), blends_of(tested.formulas)
        judges = judges_of(replace(store, evidence=evidence), catalogue)
        judged = ([judge(one)[-51:] for one in tested.formulas] for judge in judges.values())
        ours = nose.smell(nose.parts(molecules), blends).ratings
        profiles = np.array([ours[:, 2:], tested.scores[:, 2:], *judged])
        parts = [{one.key for one, _ in formula.solutes} for formula in tested.formulas]
        for one, other in permutations(range(len(parts)), 2):
            if 2 * len(parts[one] & parts[other]) >= max(len(parts[one]), len(parts[other])):
                rise, pairs = profiles[:, other] - profiles[:, one], pairs + 1
                rises += list(rise[:, (rise[0] > LEAST_RISE) & (rise[0] < MOST_RISE)].T)
    seen = np.array(rises)[:, 1:] / np.array(rises)[:, :1]
    print(f"{len(seen)} predicted rises in {pairs // 2} pairs")
    print("Seen: in all; each counted up to 100 %")
    for name, shares in zip(["the panel", *judges], seen.T, strict=True):
        means = shares.mean(), shares.clip(-1, 1).mean()
        print(f"  {name:12}", *(f"{mean:4.0%}" for mean in means))


if __name__ == "__main__":
    main()
