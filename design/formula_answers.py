"""The results of `predict` and of an edit, as plain values for JSON and as text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from aromatwin.common.digits import fixed
from aromatwin.common.errors import UserError
from aromatwin.common.text import columns
from aromatwin.design import facts
from aromatwin.design.answers import CAVEAT, Answer, answer_of, named, on_scores, percent, wished
from aromatwin.design.formulas import Formula, restrictions
from aromatwin.design.library import Library
from aromatwin.design.models import KernelModel, Model, formula_model
from aromatwin.design.samples import RECIPE_FORMAT, Sample, recipe_rows
from aromatwin.design.spectra import Array
from aromatwin.design.targets import PROFILE

if TYPE_CHECKING:
    from aromatwin.design.editing.search import Edit
    from aromatwin.design.recipes import Responses

_SHOWN_WORDS, _SHOWN_PARTS = 10, 8


def predicted(model: Model, samples: Sequence[Sample], library: Library) -> Answer:
    """A formula goes by its structures and amounts where the model can do that, and otherwise by its spectrum."""
    by_potency, found = formula_model(model), dict[int, dict[str, Any]]()
    formulas = {
        n: one.formula
        for n, one in enumerate(samples)
        if by_potency and one.formula and one.formula.has_structures
    }
    if by_potency and formulas:
        smelt = by_potency.predict(list(formulas.values()))
        rows = zip(
            formulas.items(),
            smelt.scores,
            by_potency.uncertainty(smelt.scores),
            smelt.profile,
            smelt.weights,
            strict=True,
        )
        for (number, formula), scores, spread, profile, weights in rows:
            parts = [
                {"name": one.name, "inchikey": one.inchikey or None, "cas": one.cas or None, "share": share}
                | {"share_of_smell": round(float(weight), 4)}
                for (one, share), weight in zip(formula.contents, weights, strict=False)
            ]
            found[number] = _prediction(model, scores, spread, profile) | {"basis": "potency", "parts": parts}
    notes = []
    if others := [number for number in range(len(samples)) if number not in found]:
        spectra = np.array([_spectrum(samples[number], library, model) for number in others])
        profiles = model.profile(spectra) if isinstance(model, KernelModel) else None
        for row, (scores, spread) in enumerate(
            zip(model.predict(spectra), model.uncertainty(spectra), strict=True)
        ):
            profile = None if profiles is None else profiles[row]
            found[others[row]] = _prediction(model, scores, spread, profile) | {"basis": "spectrum"}
        if any(samples[number].formula for number in others):
            notes.append(
                f"A blend that is scored by its spectrum takes no account of potency.{_remedy(model)}"
            )
    predictions = [{"name": sample.name} | found[number] for number, sample in enumerate(samples)]
    notes += dict.fromkeys(
        note for one in samples if one.formula for note in restrictions(one.formula, library)
    )
    blocks = [block for prediction in predictions for block in _blocks(prediction, model)]
    return answer_of(
        {"model": model.kind, "predictions": predictions}, blocks, [*notes, on_scores(model), CAVEAT]
    )


def _remedy(model: Model) -> str:
    is_outdated = isinstance(model, KernelModel) and not model.formulas
    return " For that, run `aromatwin data fetch` and `aromatwin design train` again." * is_outdated


def _spectrum(sample: Sample, library: Library, model: Model) -> Array:
    try:
        return sample.spectrum(library)
    except UserError as error:
        raise UserError(f"{error}{_remedy(model).replace('For that,', 'Or, to need none,')}") from None


def _prediction(model: Model, scores: Array, spread: Array, profile: Array | None) -> dict[str, Any]:
    descriptors, formulas = model.scale.descriptors, formula_model(model)
    values = {"scores": named(descriptors, scores), "uncertainty": named(descriptors, spread)}
    return values | ({"profile": named(formulas.words, profile)} if formulas and profile is not None else {})


def _blocks(prediction: dict[str, Any], model: Model) -> list[str]:
    cells = zip(
        prediction["scores"].items(), prediction["uncertainty"].values(), model.scale.mean, strict=True
    )
    table = [[name, *map(model.scale.shown, (score, spread, mean))] for (name, score), spread, mean in cells]
    lines = []
    if profile := prediction.get("profile"):
        words = sorted(profile, key=profile.get, reverse=True)[:_SHOWN_WORDS]
        lines.append(f"Profile, 0 to 5: {', '.join(f'{word} {profile[word]:.1f}' for word in words)}.")
    parts = sorted(prediction.get("parts", ()), key=lambda part: -part["share_of_smell"])[:_SHOWN_PARTS]
    if len(parts := [part for part in parts if part["share_of_smell"] >= 0.005]) > 1:
        lines.append(
            f"""Share of the smell: {"; ".join(f"{p['name']} {p['share_of_smell']:.0%}" for p in parts)}."""
        )
    return [columns([[prediction["name"], "Score", "+-", "Panel mean"], *table]), "\n".join(lines)]


def edited(
    found: "Edit",
    model: Model,
    library: Library,
    responses: "Responses",
    base: str | None,
    notes: Sequence[str],
) -> Answer:
    formulas, count = formula_model(model), len(model.scale.descriptors)
    assert formulas
    goal, scale, scores = found.goal, found.scale, found.predicted[:count]
    changes = _changes(found.base, found.formula) if found.base else []
    wishes, missed = wished(goal, found.predicted, scale)
    values = {
        "format": RECIPE_FORMAT,
        "model": model.kind,
        "base": base,
        "recipe": recipe_rows(found.formula, responses),
        "changes": changes,
        "base_kept": found.kept if found.base else None,
        "price_per_kg": found.price_per_kg,
        **_prediction(model, scores, formulas.uncertainty(scores), found.predicted[count:]),
        "start_scores": named(model.scale.descriptors, goal.start[:count]),
        "start_profile": named(formulas.words, goal.start[count:]),
        "wishes": wishes,
        "reached": not missed,
    }
    before = {one.identity: share for one, share in found.base.items()} if found.base else {}
    what = {change["name"]: change["change"] for change in changes}
    table = [["Material", "CAS", "Base", "Share", "mL in 10", ""]]
    for one, share in found.formula.items():
        was = percent(before[one.identity]) if one.identity in before else "-"
        table.append(
            [one.label, one.molecule.cas, was, percent(share), fixed(10 * share, 3), what.get(one.label, "")]
        )
    table += [
        [c["name"], c["cas"] or "", percent(c["before"]), "-", "-", "removed"]
        for c in changes
        if not c["after"]
    ]
    if not found.base:
        table = [[*row[:2], *row[3:5]] for row in table]

    summary = [f"{found.kept:.0%} of the base stays, solvents aside."] * bool(found.base)
    summary += (
        [f"It costs {found.price_per_kg:.2f} per kg, taking all as equally dense."]
        if found.price_per_kg
        else []
    )
    if found.capped:
        names = "; ".join(one.label for one in found.capped)
        summary.append(f"The base had more of these than your shelf or --keep allows: {names}.")
    both = [
        name
        for name in (wish["descriptor"] for wish in wishes)
        if name in formulas.words and name in model.scale.descriptors
    ]
    summary += [
        f"{name} is the score here. For the profile's word, from 0 to 5, ask for {PROFILE}{name}."
        for name in both
    ]
    remarks = [*missed, *notes, *summary, *restrictions(found.formula, library), on_scores(model), CAVEAT]
    return answer_of(
        values, [f"From {base}" if base else "", columns(table), columns(_impression(found))], remarks
    )


def _changes(base: Formula, formula: Formula) -> list[dict[str, Any]]:
    """What was added or removed, or left its proportion to the rest of the base."""
    before, after = ({one.identity: share for one, share in each.items()} for each in (base, formula))
    solvents = {one.identity for one in base.materials if one.molecule.key in facts.solvents()}
    ratios = [
        after[identity] / share for identity, share in before.items() if identity in after.keys() - solvents
    ]
    # Most keep their proportions, and so share one ratio. Of two ratios as common, it is the one nearer to 1.
    usual = max(
        ratios, key=lambda one: (np.isclose(ratios, one, rtol=0.01).sum(), -abs(np.log(one))), default=1
    )
    changes = []
    for one in {one.identity: one for one in (*formula.materials, *base.materials)}.values():
        old, new = before.get(one.identity, 0.0), after.get(one.identity, 0.0)
        unchanged = old if one.identity in solvents else usual * old
        if not 0.95 * min(old, unchanged) <= new <= 1.05 * max(old, unchanged):
            change = (
                "added" if not old else "removed" if not new else "raised" if new > unchanged else "lowered"
            )
            changes.append(
                {
                    "name": one.label,
                    "cas": one.molecule.cas or None,
                    "change": change,
                    "before": old,
                    "after": new,
                }
            )
    return changes


def _impression(found: "Edit") -> list[list[str]]:
    """The wishes, the profile's main words, and whatever else moved most."""
    goal, scale = found.goal, found.scale
    is_word = np.array([name.startswith(PROFILE) for name in scale.descriptors])
    main = np.argsort(-np.maximum(goal.start, found.predicted) * is_word)[:6]
    moved = np.argsort(
        -np.abs(found.predicted - goal.start) / np.maximum(scale.spread, 0.15 * scale.spread[is_word].max())
    )[:5]
    rows = [["Descriptor", "Base" if found.base else "Panel mean", "Wanted", "Recipe"]]
    for place in dict.fromkeys([*np.flatnonzero(goal.wished), *main, *moved]):
        start, wanted, now = (
            scale.shown(row[place], place) for row in (goal.start, goal.wanted, found.predicted)
        )
        rows.append([scale.descriptors[place], start, wanted if goal.wished[place] else "", now])
    return rows
