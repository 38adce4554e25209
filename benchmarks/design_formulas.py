"""The profile of withheld mixtures, and the potency of withheld molecules, each beside its baselines.

    python benchmarks/design_formulas.py [SEED]

Run `aromatwin data fetch` and `aromatwin design train` first. Only the trained model's catalogue is used, which
holds structures, experts' labels and boiling points. All else is fitted afresh in each fold.
"""

import sys
from dataclasses import replace

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge

from aromatwin.design.smell import potency
from aromatwin.design.smell.headspace import blends_of
from aromatwin.design.smell.training import train_nose
from aromatwin.lab.designing.home import open_model, open_store

FOLDS = 10
MOST_WITHHELD = 24
"""Molecules at a time. More would leave little of the panel to learn from."""


def mean_r(found, rated):
    return np.mean([np.corrcoef(one, other)[0, 1] for one, other in zip(found, rated, strict=True)])


def smelt(catalogue, evidence, formulas):
    nose, (molecules, blends) = train_nose(catalogue, evidence), blends_of(formulas)
    found = nose.smell(nose.parts(molecules), blends)
    return np.column_stack([found.levels[:, 0], found.ratings[:, 1:].clip(0)])


def parts_profiles(ratings, mixed):
    """The mean and the highest of the parts' own ratings, each at its nearest dilution."""
    singles = {}
    for row in np.setdiff1d(np.arange(len(ratings.formulas)), mixed):
        stock = ratings.formulas[row].materials[0]
        singles.setdefault(stock.molecule.identity, []).append((stock.dilution, ratings.scores[row, 2:]))

    def nearest(stock):
        return min(singles[stock.molecule.identity], key=lambda one: abs(np.log(one[0] / stock.dilution)))[1]

    each = [np.array([nearest(stock) for stock in ratings.formulas[row].materials]) for row in mixed]
    return np.array([np.r_[parts.mean(axis=0), parts.max(axis=0)] for parts in each])


def withheld_mixtures(catalogue, evidence, mixed, random):
    ratings, fold_of = evidence.mixtures, random.permutation(len(mixed)) % FOLDS
    rated, features = ratings.scores[mixed], parts_profiles(ratings, mixed)
    ours, ridge, trees, mean = np.zeros_like(rated), *np.zeros((3, len(mixed), rated.shape[1] - 2))
    for tested in (fold_of == fold for fold in range(FOLDS)):
        rest = ratings.rows(np.setdiff1d(np.arange(len(ratings.formulas)), mixed[tested]))
        ours[tested] = smelt(
            catalogue, replace(evidence, mixtures=rest), ratings.rows(mixed[tested]).formulas
        )
        known = features[~tested], rated[~tested, 2:]
        ridge[tested], mean[tested] = Ridge(10).fit(*known).predict(features[tested]), known[1].mean(axis=0)
        forest = ExtraTreesRegressor(100, min_samples_leaf=2, max_features=0.3, random_state=0)
        trees[tested] = forest.fit(*known).predict(features[tested])
    print(f"{len(mixed)} mixtures in {FOLDS} folds: mean r over the profile's words")
    guesses = {"profile": ours[:, 2:], "ridge and extra trees": ridge + trees, "ridge": ridge}
    for name, found in (guesses | {"the parts' mean": features[:, :51], "the panel's mean": mean}).items():
        print(f"  {name:24} {mean_r(found, rated[:, 2:]):.3f}")
    intensity, pleasantness = (np.corrcoef(ours[:, n], rated[:, n])[0, 1] for n in (0, 1))
    print(f"  r over the mixtures: intensity {intensity:.2f}, pleasantness {pleasantness:.2f}", flush=True)


def withheld_molecules(catalogue, evidence, mixed, random):
    """Groups of mixtures that share molecules. No rating, curve or threshold of any of those is seen."""
    ratings = evidence.mixtures
    keys = {
        row: {one.key for one, _ in ratings.formulas[row].solutes}
        for row in random.permutation(mixed).tolist()
    }
    found, mean, tested = [], [], []
    while keys:
        held = set(next(iter(keys.values())))
        while more := [own for own in keys.values() if not own <= held and len(held | own) <= MOST_WITHHELD]:
            held |= min(more, key=lambda own: len(own - held))
        rows = [row for row, own in keys.items() if own <= held]
        keys = {row: own for row, own in keys.items() if row not in rows}
        rest = evidence.without(held)
        found += list(smelt(catalogue, rest, [ratings.formulas[row] for row in rows])[:, 2:])
        mean += [rest.mixtures.scores[:, 2:].mean(axis=0)] * len(rows)
        tested += rows
    rated = ratings.scores[tested, 2:]
    print(f"{len(tested)} mixtures, with all their molecules withheld: {mean_r(found, rated):.3f}", end="; ")
    print(f"the panel's mean {mean_r(mean, rated):.3f}", flush=True)


def withheld_potency(catalogue, evidence, random):
    seen = potency.observations(catalogue, evidence)
    skeletons = np.unique([inchikey[:14] for inchikey in catalogue.inchikeys], return_inverse=True)[1]
    folds = random.permutation(skeletons.max() + 1)[skeletons] % FOLDS
    features, fold_of = catalogue.features[seen.places], folds[seen.places]
    is_threshold = seen.source == potency.SOURCES.index("thresholds")
    truth = np.where(is_threshold, seen.log_concentration, potency.intensity_of(seen.strength))
    log_psat = features.log_saturation - np.log10(features.mass_g)
    simple = np.column_stack(
        [log_psat, features.mass_g, seen.log_concentration * ~is_threshold, seen.laboratories]
    )
    ours, plain = np.zeros((2, len(truth)))
    for fold in range(FOLDS):
        fitted = potency.train_potency(catalogue, seen[fold_of != fold])
        for number, source in enumerate(potency.SOURCES):
            tested, known = ((seen.source == number) & side for side in (fold_of == fold, fold_of != fold))
            level = fitted.of(features[np.flatnonzero(tested)], catalogue, source)
            level += seen.laboratories[tested] @ fitted.offsets[len(potency.SOURCES) :]
            level += fitted.bend((seen.log_concentration - features.log_saturation)[tested], source)
            if source == "thresholds":
                ours[tested] = (seen.strength[tested] - level) / potency.SLOPE
            else:
                ours[tested] = potency.intensity_of(level + potency.SLOPE * seen.log_concentration[tested])
            plain[tested] = LinearRegression().fit(simple[known], truth[known]).predict(simple[tested])
    print(
        "Withheld molecules: r and RMS error; then the same for a regression on vapour pressure and molar mass"
    )
    for number, source in enumerate(potency.SOURCES):
        rows = seen.source == number
        cells = (
            f"{np.corrcoef(one[rows], truth[rows])[0, 1]:.2f} {np.sqrt(np.mean((one - truth)[rows] ** 2)):6.2f}"
            for one in (ours, plain)
        )
        print(f"  {source:11} {rows.sum():4}", *cells, sep="    ", flush=True)


def main(seed=2026):
    evidence, catalogue = open_store().evidence, open_model().formulas.nose.catalogue
    mixed = np.flatnonzero([len(formula.materials) > 1 for formula in evidence.mixtures.formulas])
    withheld_potency(catalogue, evidence, np.random.default_rng(seed))
    withheld_mixtures(catalogue, evidence, mixed, np.random.default_rng(seed))
    withheld_molecules(catalogue, evidence, mixed, np.random.default_rng(seed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
