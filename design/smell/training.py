"""Training the model of formulas: first on the public evidence, then on one panel's ratings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aromatwin.design import facts
from aromatwin.design.regression import error_line, fit_ratings
from aromatwin.design.smell.catalogue import Catalogue
from aromatwin.design.smell.evidence import PanelData, Ratings
from aromatwin.design.smell.headspace import Volatility, blends_of
from aromatwin.design.smell.impressions import Nose, Scorer, strengths_of
from aromatwin.design.smell.mixture_training import train_mixtures
from aromatwin.design.smell.mixtures import total_strength
from aromatwin.design.smell.potency import observations, strength_of, train_potency
from aromatwin.design.smell.words import namesakes, profile_word
from aromatwin.design.spectra import Array

_LEVEL, _LEVEL_BY_MOLECULE = 0.2, 0.05
"""The prior variances of how scores change with strength and concentration: for all molecules, and for each."""
_REACH = 0.5
"""How far beyond the rated levels that change is followed."""
_PRIOR_R, _PRIOR_SAMPLES = 0.5, 15
"""How well a guess from a descriptor's name is expected to do, and for how many samples that counts."""
_GUESS_SHARE = 0.7
"""The rest of its slope is left to the Gaussian process, which sees much the same."""
_LEAST_SPREAD = 0.05


def train_nose(catalogue: Catalogue, evidence: PanelData) -> Nose:
    potency = train_potency(catalogue, observations(catalogue, evidence))
    molecules, blends = blends_of(evidence.mixtures.formulas)
    features = catalogue.of(molecules)
    volatility = Volatility.of(molecules, features)
    strengths = strengths_of(volatility, potency.of(features, catalogue), blends)
    # Of intensity, the model of mixtures learns only what potency leaves unexplained.
    expected = total_strength(strengths + potency.bend(volatility.log_activities(blends)))
    surprise = (strength_of(10 * evidence.mixtures.column("intensity")) - expected).clip(-3, 3)
    is_intensity = np.array(evidence.mixtures.descriptors) == "intensity"
    scores = np.where(is_intensity, (surprise - np.nanmean(surprise))[:, None], evidence.mixtures.scores)
    ratings = replace(evidence.mixtures, scores=scores)
    return Nose(catalogue, potency, train_mixtures(catalogue, ratings, molecules, blends, strengths))


def train_scorer(nose: Nose, ratings: Ratings, is_public: bool) -> tuple[Scorer, Array]:
    """Also returns each sample's scores as predicted from the other samples."""
    molecules, blends = blends_of(ratings.formulas)
    parts = nose.parts(molecules)
    smelt = nose.smell(parts, blends)
    summing = blends.matrix(smelt.weights, len(molecules)).toarray()
    alike = summing @ nose.kernel(parts, parts) @ summing.T
    # Samples with no stated amounts were smelt at whatever strength suited the panel.
    is_stated = any(
        len(formula.contents) > 1 and one.key in facts.solvents()
        for formula in ratings.formulas
        for one, _ in formula.contents
    )
    levels = smelt.levels.clip(-7) * is_stated
    centred = levels - levels.mean(axis=0)
    reading = _reading_of(ratings.descriptors, nose)
    guessed = summing @ nose.descriptions(parts) @ reading
    trust, trust_without = _trust_in(guessed, ratings.scores)
    gram = alike + 1 + centred @ centred.T * (_LEVEL + _LEVEL_BY_MOLECULE * alike)
    fit = fit_ratings(gram, ratings.scores - trust * guessed)
    left_out = fit.left_out + trust * guessed + (trust_without - trust) * (guessed - guessed.mean(axis=0))
    by_level = centred.T[:, :, None] * fit.weights
    ends = np.nanmin(ratings.scores, axis=0), np.nanmax(ratings.scores, axis=0)
    scorer = Scorer(
        descriptors=np.array(ratings.descriptors),
        molecules=np.array([[one.name, one.inchikey, one.smiles] for one in molecules]),
        weights=summing.T @ np.array([fit.weights, *(_LEVEL_BY_MOLECULE * by_level)]),
        guesses=trust * reading,
        line=np.array([fit.mean + fit.weights.sum(axis=0), *ends]),
        slopes=_LEVEL * by_level.sum(axis=1),
        spread=np.maximum(np.nanstd(ratings.scores, axis=0), 1e-9),
        levels=np.array([levels.mean(axis=0), levels.min(axis=0) - _REACH, levels.max(axis=0) + _REACH])
        * is_stated,
        error_line=error_line(left_out, ratings.scores)[0],
        is_public=np.array(is_public),
    )
    return scorer, left_out


def _reading_of(descriptors: Sequence[str], nose: Nose) -> Array:
    """What a descriptor's name says: the matrix from `Nose.descriptions` to a guess with a spread of 1.

    A panel of twenty samples cannot learn what `smoky` means, but the public panel and the experts know.
    """
    words, vocabulary = nose.mixtures.words, nose.catalogue.vocabulary
    usual = nose.descriptions(nose.parts(nose.mixtures.rated))

    def standard(columns: list[list[bool]] | Array) -> Array:
        return np.asarray(columns / np.maximum((usual @ columns).std(axis=0), _LEAST_SPREAD))

    meant = [profile_word(name, words) for name in descriptors]
    labelled = [namesakes(name, vocabulary) for name in descriptors]
    by_panel = [[word == one for one in meant] for word in words] + [[False] * len(meant)] * len(vocabulary)
    by_experts = [[False] * len(meant)] * len(words) + [
        [word in one for one in labelled] for word in vocabulary
    ]
    return standard(standard(by_panel) + 0.5 * standard(by_experts))


def _trust_in(guessed: Array, scores: Array) -> tuple[Array, Array]:
    """The slope of each descriptor on its guess: from all the samples, and with each left out in turn."""
    rated = ~np.isnan(scores)
    guess = (guessed - np.average(guessed, 0, rated + 1e-12)) * rated
    products = guess * np.nan_to_num(scores - np.nanmean(scores, axis=0))
    above = products.sum(axis=0) + _PRIOR_SAMPLES * _PRIOR_R * np.nanstd(scores, axis=0)
    below = (guess**2).sum(axis=0) + _PRIOR_SAMPLES
    return _GUESS_SHARE * above / below, _GUESS_SHARE * (above - products) / (below - guess**2)
