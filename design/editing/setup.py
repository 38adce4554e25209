"""From a base, wishes and limits to the problem that an edit solves, and its first draft."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from aromatwin.common.arrays import Mask
from aromatwin.common.errors import UserError
from aromatwin.design import facts
from aromatwin.design.editing import choice
from aromatwin.design.editing.opinions import Opinions
from aromatwin.design.editing.problem import MOST_MOVED, Draft, Problem
from aromatwin.design.formulas import USUAL_SOLVENT, Formula, Material, formula_of
from aromatwin.design.library import Library, Molecule
from aromatwin.design.models import Scale
from aromatwin.design.smell.headspace import blends_of
from aromatwin.design.smell.impressions import TOP_RATING, FormulaModel, Palette
from aromatwin.design.smell.mixtures import OVERALL
from aromatwin.design.smell.words import profile_word
from aromatwin.design.spectra import Array
from aromatwin.design.targets import MAX_INGREDIENTS, PROFILE, DescriptorTarget, Goal, Limits

MAX_MATERIALS = 300
_LEAST_SHARE = 1e-6
_WISH, _KIN_WEIGHT, _HOLD = 5.0, 0.5, 1.5
"""The costs of gaining nothing of a wish, of its kin not moving, and of wholly losing the base's character."""
_UNRATED, _UNSUITED = 0.15, 0.8
"""The costs of adding what the panel behind the wish never smelt, and from a shelf what is not known for the note."""
_HOLD_ALONE, _FOREIGN_ALONE, _CEILING_ALONE = 0.1, 1.2, 10
"""Factors for a formula from nothing. It has no character to keep, and no base for a potent material to swamp."""
_MOST_RAISED, _MOST_LOWERED = 10, (2, 5)
"""The factors by which a material of the base may change. It may fall further if a wish is for less of something."""
_MOST_TAKEN = 0.1


def set_up(
    model: FormulaModel,
    library: Library,
    targets: Sequence[DescriptorTarget],
    base: Formula | None,
    limits: Limits,
) -> tuple[Problem, Draft]:
    own, shelf, scale = _checked(base), limits.supplies, _scale(model)
    start = scale.mean
    if base:
        found = model.predict([base])
        start = np.hstack([found.scores[0], found.profile[0]])
    goal = Goal.of(targets, start, scale)
    is_intensity = np.array(scale.descriptors) == "intensity"
    raised = {
        place: scale.descriptors[place].removeprefix(PROFILE)
        for place in np.flatnonzero((goal.wanted > start) & ~is_intensity).tolist()
    }
    notes = list(raised.values())

    at_hand = [*own, *(one.material for one in shelf or ())]
    if shelf is None:
        offered = [
            Material(one) for one in choice.worth_trying(model, library.flavourings, raised, bool(base))
        ]
    else:
        offered = [one.material for one in shelf if _has_structures(one.material)]
    kept, solvent = {one: _matching(one, at_hand) for one in limits.keep}, _solvent(at_hand, limits)
    if bare := [one.label for one in kept.values() if not _has_structures(one)]:
        raise UserError(f"{bare[0]} has no known structure. Give its composition with --materials.")
    by_identity: dict[object, Material] = {}
    for one in (*own, *kept.values(), solvent, *offered):
        by_identity.setdefault(one.identity, one)
    materials, place_of = list(by_identity.values()), {key: n for n, key in enumerate(by_identity)}

    base_shares = np.array([own.get(one, 0.0) for one in materials])
    is_solvent = np.array([one.molecule.key in facts.solvents() for one in materials])
    dilutions = np.array([one.dilution for one in materials])
    kept_at = {molecule: place_of[one.identity] for molecule, one in kept.items()}
    floors, caps, prices = _bounds(materials, base_shares, kept_at, limits)
    molecules, contents = blends_of([formula_of([(one, 1)]) for one in materials])
    palette = model.palette(molecules)
    # The user's own maximum or floor comes before our rule of thumb.
    is_kept = np.isin(np.arange(len(materials)), list(kept_at.values()))
    ceilings = np.where(is_kept | (caps < 1), np.inf, _ceilings(materials, palette))
    if not base and limits.max_ingredients is None:
        caps = np.minimum(caps, np.maximum(_CEILING_ALONE * ceilings, floors))

    excluded = {molecule.key for molecule in limits.exclude}
    allowed = np.array(
        [excluded.isdisjoint(one.key for one, _ in (*m.contents, (m.molecule, 0))) for m in materials]
    )
    is_offered = np.isin(np.arange(len(materials)), [place_of[one.identity] for one in offered]) & ~is_solvent
    is_offered[place_of[solvent.identity]] = not base
    words, within = palette.parts.features.words, contents.matrix(contents.shares, len(molecules))
    is_odorant = ~palette.parts.volatility.is_solvent
    is_own = is_odorant & (within.T @ (base_shares + is_kept) > 0)
    suited = choice.suits(model, within @ (words * is_odorant[:, None]), notes)
    usual = base_shares / max(base_shares @ (allowed & ~is_solvent), 1e-300)
    aim, wish_weights, kin_weights, hold_weights = _weights(goal, scale, model.words)
    costs = np.array([choice.change_cost(one, one in own or bool(shelf)) for one in materials])
    unrated = within @ (is_odorant * ~palette.is_rated[:, goal.wished].any(axis=1))
    costs += (base_shares == 0) * (
        _UNRATED * unrated + _UNSUITED * bool(shelf and notes) * ~suited * ~is_solvent
    )
    change = np.where(is_intensity | (np.abs(aim - start) <= goal.tolerance), np.inf, aim - start)
    largest_doses = np.array([choice.largest_dose(one) for one in materials])
    opinion_weights = goal.wished * bool(base) / change
    problem = Problem(
        palette,
        scale,
        goal,
        start,
        aim,
        wish_weights,
        kin_weights,
        hold_weights * (1 if base else _HOLD_ALONE),
        opinions=Opinions.of(palette, np.flatnonzero(opinion_weights)),
        opinion_weights=opinion_weights,
        opinions_before=np.zeros(1),
        foreignness=choice.foreignness(model, words, is_own, notes) * (1 if base else _FOREIGN_ALONE),
        materials=materials,
        contents=contents,
        base_shares=base_shares,
        floors=floors,
        caps=caps,
        reach=_reach(usual, suited | is_kept, largest_doses, ceilings, bool((goal.wanted < start).any())),
        dilutions=dilutions,
        is_solvent=is_solvent,
        solid_shares=np.array([choice.solid_share(one) for one in materials]),
        change_costs=costs,
        prices=prices,
        keys=np.unique([one.molecule.key for one in materials], return_inverse=True)[1],
        candidates=np.flatnonzero(allowed & is_offered & (caps >= (limits.min_share or 0))),
        solvent=place_of[solvent.identity],
        most_materials=limits.max_ingredients
        or (MAX_MATERIALS + 10 if base else max(MAX_INGREDIENTS, len(kept))),
        most_moved=MOST_MOVED,
        wishes_on_strength=bool(goal.wished[is_intensity].any()),
    )
    draft = _first_draft(problem, list(kept_at.values()), np.flatnonzero(base_shares * allowed).tolist())
    if not base:
        return problem, draft
    # What the user's own limits take from the base does not count against the edit.
    forced = float(problem.moved(draft, draft.shares[None])[0])
    before = problem.opinions_on(Draft(np.arange(len(own)), base.shares, draft.free))
    return replace(problem, most_moved=max(MOST_MOVED, min(forced + 0.1, 1.1)), opinions_before=before), draft


def _checked(base: Formula | None) -> dict[Material, float]:
    own = dict(base.items()) if base else {}
    if len(own) > MAX_MATERIALS:
        raise UserError(
            f"A base may have {MAX_MATERIALS} materials, and this has {len(own):,}. Leave out the least."
        )
    if own and all(one.molecule.key in facts.solvents() for one in own):
        raise UserError("The base is only solvent. To make a formula from nothing, leave out --from.")
    return own


def _has_structures(material: Material) -> bool:
    return formula_of([(material, 1)]).has_structures


def _bounds(
    materials: Sequence[Material], base_shares: Array, kept_at: Mapping[Molecule, int], limits: Limits
) -> tuple[Array, Array, Array]:
    """Each material's least and greatest share of the whole, and its price."""
    floors = np.where(base_shares > 0, limits.min_share or 0, limits.min_share or _LEAST_SHARE)
    caps, prices = np.ones(len(materials)), np.full(len(materials), np.nan)
    place_of = {one.identity: place for place, one in enumerate(materials)}
    identities = np.array([one.molecule.identity for one in materials])
    for supply in limits.supplies or ():
        if (place := place_of.get(supply.material.identity)) is None:
            continue
        prices[place] = np.nan if supply.price_per_kg is None else supply.price_per_kg
        # A maximum also holds for the base's own bottle of that molecule.
        same = [place, *np.flatnonzero((identities == supply.material.molecule.identity) & (base_shares > 0))]
        caps[same] = np.minimum(caps[same], supply.most)
    for molecule, place in kept_at.items():
        caps[place] = min(caps[place], limits.caps.get(molecule, 1))
        floors[place] = limits.keep[molecule] or min(
            max(floors[place], 0.7 * base_shares[place]), caps[place] / 2
        )
        if floors[place] > caps[place]:
            raise UserError(
                f"The shelf allows only {caps[place]:.3%} of {materials[place].label}. Keep less of it."
            )
    return np.minimum(floors, caps), caps, prices


def _ceilings(materials: Sequence[Material], palette: Palette) -> list[float]:
    nose, parts = palette.model.nose, palette.parts
    thresholds = nose.potency.threshold_ppm(parts.features, nose.catalogue).tolist()
    by_key = {one.key: ppm for one, ppm in zip(parts.molecules, thresholds, strict=True)}
    return [choice.ceiling(one, by_key.get(one.molecule.key, np.inf)) for one in materials]


def _reach(usual: Array, may_rise: Mask, largest_doses: Array, ceilings: Array, lowers: bool) -> Array:
    """Each material's least and greatest share, solvents aside, from its `usual` share of the base."""
    # A main ingredient only makes room for others.
    room = np.minimum((1 - MOST_MOVED) * usual, usual - _MOST_TAKEN)
    least = np.maximum(usual / _MOST_LOWERED[lowers], room)
    raised = np.minimum(_MOST_RAISED * usual, usual + largest_doses)
    most = np.where(usual > 0, raised * may_rise, largest_doses)
    # Whatever the ceiling, a share grows when others are lowered.
    return np.column_stack([least, np.maximum(np.minimum(most, ceilings), usual / (1 - MOST_MOVED))])


def _matching(molecule: Molecule, materials: Sequence[Material]) -> Material:
    """The user's own bottle of it: the very isomer, or else another."""
    same = [one for one in materials if one.molecule.identity == molecule.identity]
    related = [one for one in materials if molecule.is_general and one.molecule.key == molecule.key]
    return [*same, *related, Material(molecule)][0]


def _solvent(materials: Sequence[Material], limits: Limits) -> Material:
    """The user's own, if it has no smell."""
    choices = [one.molecule for one in materials if one.dilution == 1]
    choices += [
        USUAL_SOLVENT,
        *(Molecule(s.names[0], s.inchikey, s.smiles, s.cas) for s in facts.solvents().values()),
    ]
    excluded = {molecule.key for molecule in limits.exclude}
    odourless = {key for key, known in facts.solvents().items() if not known.smells} - excluded
    return Material(next((one for one in choices if one.key in odourless), USUAL_SOLVENT))


def _scale(model: FormulaModel) -> Scale:
    mixtures, (mean, lowest, highest) = model.nose.mixtures, model.scorer.line
    descriptors, words = model.scorer.descriptors.tolist(), np.ones(len(model.words))
    if model.scorer.is_public:
        is_intensity = np.array(descriptors) == "intensity"
        lowest, highest = np.where(is_intensity, 0, lowest), np.where(is_intensity, 100, highest)
    return Scale(
        "",
        [*descriptors, *(PROFILE + word for word in model.words)],
        np.r_[mean.clip(lowest, highest), mixtures.mean[mixtures.is_word]],
        np.r_[model.scorer.spread, mixtures.spread],
        np.r_[lowest, 0 * words],
        np.r_[highest, TOP_RATING * words],
    )


def _weights(goal: Goal, scale: Scale, words: Sequence[str]) -> tuple[Array, Array, Array, Array]:
    """The aim, and the weights of the wishes, of their kin, and of what is held.

    A score and the profile's word for the same note are kin, and should move together. A search finds a model's
    quirks, and two panels seldom share one.
    """
    # A wish far beyond anything that the panel rated would only drown the others.
    aim = np.where(goal.wished, goal.wanted.clip(scale.lowest, scale.highest), goal.start)
    wish = goal.wished * np.sqrt(_WISH) / np.maximum(np.abs(aim - goal.start), 0.1 * scale.spread)
    kin, names = np.zeros(len(aim)), list(scale.descriptors)
    pairs = [
        (place, names.index(PROFILE + word))
        for place, name in enumerate(names[: -len(words)])
        if (word := profile_word(name, words))
    ]
    for wished, other in [*pairs, *(pair[::-1] for pair in pairs)]:
        if goal.wished[wished] and not goal.wished[other]:
            relative = (aim[wished] - goal.start[wished]) / max(
                goal.start[wished], 0.3 * scale.spread[wished]
            )
            change = 0.7 * np.clip(relative, -1, 2) * max(goal.start[other], 0.3 * scale.spread[other])
            aim[other] += change
            kin[other] = np.sign(change) * np.sqrt(_KIN_WEIGHT) / max(abs(change), 0.1 * scale.spread[other])
    hold, is_overall = np.zeros(len(aim)), np.isin(names, OVERALL)
    is_word = np.arange(len(aim)) >= len(aim) - len(words)
    for group in (~is_word, is_word):
        size = (goal.start**2 + 0.1 * scale.spread**2)[group & ~is_overall].sum()
        hold[group] = np.sqrt(_HOLD / max(size, 1e-9))
    # Nobody minds if an edit is also liked better.
    return aim, wish, kin, hold * ~goal.wished * (kin == 0) * np.where(is_overall, 0.4, 1)


def _first_draft(problem: Problem, kept: list[int], staying: list[int]) -> Draft:
    """The base with the kept materials, within every limit. Where that is too many, the least smelt go."""
    shares = np.where(problem.base_shares > 0, problem.base_shares, np.maximum(problem.floors, 0.003))
    places = list(dict.fromkeys([*kept, *staying]))
    lowered = np.array(problem.scale.descriptors)[problem.goal.wanted < problem.goal.start]
    dilutes = "intensity" in lowered and problem.solvent not in places
    while len(places) > len(kept) and (
        len(places) > max(problem.most_materials - dilutes, 1) or problem.floors[places].sum() > 1 + 1e-9
    ):
        whole = Draft(np.array(places), shares[places] / shares[places].sum(), np.zeros(0, np.intp))
        without = whole.shares * (1 - np.eye(len(places)))[len(kept) :]
        drift = (
            problem.values(whole, without / without.sum(axis=1, keepdims=True)) - problem.held
        ) * problem.hold_weights
        del places[len(kept) + int((drift**2).sum(axis=1).argmin())]
    if dilutes and 0 < len(places) < problem.most_materials:
        places, shares[problem.solvent] = [*places, problem.solvent], 1
    is_free = (problem.base_shares[places] == 0) | (problem.is_solvent[places] & problem.wishes_on_strength)
    draft = Draft(np.array(places, np.intp), shares[places], np.flatnonzero(is_free))
    return replace(draft, shares=problem.within_limits(draft, draft.shares[None])[0]) if places else draft
