"""Ten edits of each of several bases, judged by models that take no part in the search.

    python benchmarks/design_edit.py [fresh | first | second | third | fourth] [--show]

Run `aromatwin data fetch` and `aromatwin design train` first. The bases are our own sketches. The judges are extra
trees on fingerprints, trained on the panels' ratings of single molecules, whose predictions are averaged over a
formula's parts. The first weighs the parts by the cube root of their headspace over a threshold from trees of its
own, and the second by share alone. The third is the first, with trees on whole mixtures for the profile.
"""

import sys
import time

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from aromatwin.design import facts
from aromatwin.design.editing.search import edit
from aromatwin.design.formula_tables import typed_formula
from aromatwin.design.materials import Materials
from aromatwin.design.structures import summarise
from aromatwin.design.targets import parse_targets
from aromatwin.lab.designing.home import open_model, open_store

BASES = {
    "lemon": "d-limonene=66, beta-pinene=11, gamma-terpinene=9, citral=9, neryl acetate=1, geranyl acetate=1, "
    "linalool=0.6, decanal=0.2, nonanal=0.2",
    "banana": "isoamyl acetate=56, isoamyl butyrate=14, isoamyl isovalerate=10, ethyl butyrate=6, butyl acetate=6, "
    "vanillin=4, eugenol=1, trans-2-hexenal=0.5",
    "apple": "hexyl acetate=30, butyl acetate=20, 1-hexanol=15, trans-2-hexenal=10, ethyl 2-methylbutyrate=15, "
    "hexanal=5, ethyl butyrate=5, beta-damascenone=0.01",
    "peach": "gamma-decalactone=25, gamma-undecalactone=20, delta-decalactone=10, linalool=12, "
    "cis-3-hexenyl acetate=6, benzaldehyde=2, ethyl acetate=20, hexyl acetate=5",
    "mint": "l-menthol=45, menthone=25, eucalyptol=6, menthyl acetate=6, l-carvone=4, d-limonene=2, triacetin=12",
    "vanilla": "vanillin=8, ethyl vanillin=2, heliotropin=0.4, maltol=0.5, anisaldehyde=0.1, guaiacol=0.005, PG=89",
    "butter": "acetoin=30, 2,3-pentanedione=3, butyric acid=15, delta-decalactone=20, hexanoic acid=5, "
    "ethyl lactate=27",
    "cherry": "benzaldehyde=55, ethyl acetate=15, benzyl acetate=8, anisaldehyde=3, vanillin=6, eugenol=1, "
    "ethyl butyrate=6, alpha-ionone=0.2",
    "cola": "cinnamaldehyde=8, d-limonene=60, alpha-terpineol=12, citral=5, gamma-terpinene=8, vanillin=4, eugenol=1",
    "coffee": "furfural=10, 2,3,5-trimethylpyrazine=2, cyclotene=5, guaiacol=1, 2,3-pentanedione=3, "
    "furfuryl mercaptan=0.1, furaneol=4, PG=75",
}
WISHES = ["sweet=1.3x", "fruit=1.4x", "flower=1.5x", "spices=1.5x", "sour=0.75x"]
WISHES += ["green+=0.4", "citrus+=0.4", "vanilla+=0.4", "woody+=0.3", "buttery+=0.3"]
"""The steps are on the profile's scale of 0 to 5."""
SECOND_BASES = {
    "pineapple": "allyl hexanoate=30, ethyl butyrate=20, ethyl hexanoate=15, ethyl acetate=15, allyl heptanoate=10, "
    "isoamyl butyrate=6, furaneol=2, vanillin=1",
    "raspberry": "raspberry ketone=20, ethyl acetate=25, isobutyl acetate=20, cis-3-hexenol=6, alpha-ionone=2, "
    "beta-ionone=1, maltol=4, acetic acid=5, geraniol=1",
    "orange": "d-limonene=85, linalool=4, decanal=2, octanal=1.5, ethyl butyrate=3, valencene=2, citral=1",
    "grape": "methyl anthranilate=40, ethyl acetate=25, ethyl propionate=12, ethyl butyrate=10, ethyl heptanoate=3, "
    "ethyl maltol=3, cinnamyl alcohol=1",
    "coconut": "gamma-nonalactone=12, gamma-octalactone=5, delta-decalactone=3, vanillin=3, octanoic acid=1, PG=76",
    "caramel": "cyclotene=3, ethyl maltol=4, furaneol=2, vanillin=5, diacetyl=0.3, 5-methylfurfural=0.5, PG=85",
    "pear": "hexyl acetate=40, butyl acetate=25, isoamyl acetate=15, ethyl decanoate=5, geranyl acetate=2, ethanol=13",
    "cinnamon": "cinnamaldehyde=70, eugenol=8, cinnamyl acetate=6, linalool=4, beta-caryophyllene=4, benzaldehyde=1",
    "tea": "linalool=20, linalool oxide=10, geraniol=10, methyl salicylate=6, cis-3-hexenol=8, beta-ionone=1, "
    "benzyl alcohol=20, phenethyl alcohol=10",
    "melon": "melonal=2, cis-6-nonenal=0.1, ethyl 2-methylbutyrate=10, isobutyl acetate=20, hexyl acetate=10, "
    "triacetin=58",
}
SECOND_WISHES = ["grass=1.5x", "bakery=1.5x", "cold=1.3x", "wood=1.4x", "chemical=0.8x"]
SECOND_WISHES += ["floral+=0.4", "mint+=0.4", "caramellic+=0.3", "tropical+=0.3", "nutty+=0.2"]
THIRD_BASES = {
    "mango": "ethyl butyrate=20, gamma-decalactone=10, gamma-octalactone=5, terpinolene=15, cis-3-hexenol=8, "
    "geranyl acetate=5, furaneol=3, hexyl butyrate=20, dimethyl sulfide=0.1",
    "honey": "ethyl phenylacetate=30, phenethyl alcohol=25, phenylacetic acid=10, phenethyl acetate=15, vanillin=5, "
    "anisaldehyde=3, beta-damascenone=0.1",
    "lime": "d-limonene=50, gamma-terpinene=12, alpha-terpineol=10, terpinolene=8, eucalyptol=4, citral=3, p-cymene=3",
    "cream": "delta-decalactone=3, delta-dodecalactone=4, acetoin=1, butyric acid=0.5, vanillin=1, triacetin=90",
    "rum": "ethyl acetate=20, ethyl propionate=15, ethyl formate=10, isoamyl alcohol=6, ethyl isobutyrate=3, "
    "vanillin=2, ethanol=44",
    "hazelnut": "2,3,5-trimethylpyrazine=1, 2-acetylpyrazine=0.3, 5-methylfurfural=1, benzaldehyde=0.5, vanillin=4, "
    "cyclotene=2, PG=91",
}
THIRD_WISHES = ["warm=1.3x", "burnt=1.5x", "fruit+=3", "flower+=3", "acid=0.8x"]
THIRD_WISHES += ["herbal+=0.3", "cooling+=0.3", "brownspice+=0.3", "berry+=0.2", "coconut+=0.2"]
FOURTH_BASES = {
    "strawberry": "ethyl butyrate=22, ethyl 2-methylbutyrate=8, ethyl hexanoate=6, furaneol=12, cis-3-hexenol=6, "
    "gamma-decalactone=5, methyl cinnamate=4, 2-methylbutyric acid=4, PG=33",
    "grapefruit": "d-limonene=82, nootkatone=3, decanal=1, octanal=1, linalool=3, ethyl butyrate=2, citral=1, "
    "beta-caryophyllene=2",
    "apricot": "gamma-decalactone=14, gamma-dodecalactone=6, linalool=18, hexyl butyrate=15, isoamyl butyrate=12, "
    "benzaldehyde=3, geraniol=3, beta-ionone=0.5",
    "spearmint": "l-carvone=62, d-limonene=14, l-menthol=8, eucalyptol=3, 3-octanol=1, menthone=2",
    "chocolate": "vanillin=6, isovaleraldehyde=1, 2,3,5-trimethylpyrazine=0.8, phenylacetic acid=1, maltol=2, "
    "phenethyl acetate=0.5, isovaleric acid=0.2, PG=88",
    "cheese": "butyric acid=25, hexanoic acid=15, octanoic acid=8, 2-heptanone=8, 2-nonanone=8, delta-decalactone=6, "
    "ethyl butyrate=2, methional=0.05, triacetin=28",
    "rose": "phenethyl alcohol=45, citronellol=25, geraniol=15, nerol=5, geranyl acetate=3, eugenol=1, rose oxide=0.3",
    "anise": "anethole=80, anisaldehyde=4, d-limonene=5, linalool=3, alpha-pinene=2, vanillin=1",
    "kiwi": "ethyl butyrate=25, methyl benzoate=4, trans-2-hexenal=8, hexanal=3, 1-hexanol=8, ethyl acetate=12, "
    "ethanol=40",
    "toffee": "vanillin=4, maltol=2, acetoin=2, delta-dodecalactone=2, butyric acid=0.4, cyclotene=1, triacetin=88",
}
FRESH_BASES = {
    "blueberry": "ethyl isovalerate=14, ethyl 2-methylbutyrate=10, ethyl acetate=22, linalool=12, cis-3-hexenol=6, "
    "trans-2-hexenal=3, eucalyptol=0.5, vanillin=2, PG=30",
    "mandarin": "d-limonene=72, gamma-terpinene=18, alpha-pinene=2, beta-pinene=2, linalool=1, decanal=0.4, "
    "octanal=0.3, thymol=0.1",
    "plum": "benzaldehyde=6, gamma-decalactone=8, ethyl butyrate=14, hexyl acetate=16, linalool=6, methyl cinnamate=3, "
    "beta-damascenone=0.05, ethanol=46",
    "passion fruit": "ethyl hexanoate=28, hexyl butyrate=24, ethyl butyrate=20, cis-3-hexenyl acetate=6, linalool=5, "
    "benzyl acetate=4, beta-ionone=0.4",
    "maple": "cyclotene=6, vanillin=3, ethyl maltol=1, sotolon=0.02, furfural=0.5, guaiacol=0.02, PG=89",
    "yoghurt": "acetaldehyde=2, acetoin=6, acetic acid=5, butyric acid=2, delta-decalactone=3, 2-heptanone=0.5, "
    "triacetin=81",
    "jasmine": "benzyl acetate=55, linalool=15, benzyl alcohol=12, linalyl acetate=8, methyl anthranilate=3, eugenol=1",
    "root beer": "methyl salicylate=45, anethole=18, vanillin=10, eugenol=3, cinnamaldehyde=2, d-limonene=6, "
    "ethanol=16",
    "tomato": "hexanal=12, cis-3-hexenol=14, trans-2-hexenal=6, isoamyl alcohol=8, dimethyl sulfide=2, methional=0.1, "
    "beta-ionone=0.1, PG=58",
    "whisky": "isoamyl alcohol=20, ethyl acetate=14, ethyl octanoate=4, ethyl decanoate=4, phenethyl alcohol=3, "
    "whiskey lactone=1, vanillin=1, guaiacol=0.1, ethanol=53",
}


def edits_of(name):
    """The search was developed on all but the fresh set. The last two draw their wishes from the first three."""
    sets = {
        "first": (BASES, WISHES),
        "second": (SECOND_BASES, SECOND_WISHES),
        "third": (THIRD_BASES, THIRD_WISHES),
    }
    if name in sets:
        return [(*base, wish) for base in sets[name][0].items() for wish in sets[name][1]]
    bases, seed = {"fourth": (FOURTH_BASES, 2027), "fresh": (FRESH_BASES, 2028)}[name]
    wishes, random = np.array([one for _, one in sets.values()]), np.random.default_rng(seed)
    return [
        (*base, str(wish))
        for base in bases.items()
        for kind in (wishes[:, :5], wishes[:, 5:])
        for wish in random.choice(kind.ravel(), 5, replace=False)
    ]


def trees(inputs, outputs):
    return ExtraTreesRegressor(100, min_samples_leaf=2, max_features=0.2, random_state=0).fit(inputs, outputs)


class Judge:
    def __init__(self, store, catalogue, by_potency, on_mixtures=False):
        self.catalogue, self.by_potency, self.on_mixtures, self.cache = catalogue, by_potency, on_mixtures, {}
        library, panel, evidence = store.library, store.panel, store.evidence
        measured = [library.find(key) for key in evidence.thresholds.inchikeys]
        self.thresholds = trees(self.features(measured), evidence.thresholds.column("log_ppm"))
        self.scores = trees(self.features(map(library.find, panel.keys)), panel.scores)
        usable = [
            one.has_structures and (on_mixtures or len(one.materials) == 1)
            for one in evidence.mixtures.formulas
        ]
        rated = evidence.mixtures.rows(np.flatnonzero(usable))
        self.profile = trees([self.mixed(one, self.features) for one in rated.formulas], rated.scores[:, 2:])

    def features(self, molecules):
        rows = []
        for molecule in molecules:
            if molecule.smiles not in self.cache:
                counts, values = summarise(molecule.smiles)
                self.cache[molecule.smiles] = np.r_[counts[0].reshape(4, -1).sum(axis=0), values]
            rows.append(self.cache[molecule.smiles])
        return np.array(rows)

    def predicted(self, forest, molecules):
        if new := [one for one in molecules if (forest, one.smiles) not in self.cache]:
            rows = zip(new, forest.predict(self.features(new)), strict=True)
            self.cache |= {(forest, one.smiles): row for one, row in rows}
        return np.array([self.cache[forest, one.smiles] for one in molecules])

    def mixed(self, formula, values_of):
        parts = [pair for pair in formula.solutes if pair[0].key not in facts.solvents()] or formula.solutes
        molecules, weights = [one for one, _ in parts], np.array([share for _, share in parts])
        if self.by_potency:
            own = self.catalogue.of(molecules)
            over = weights * 10 ** (own.log_saturation - self.predicted(self.thresholds, molecules))
            weights = (over / own.mass_g**2) ** (1 / 3)
        return weights @ values_of(molecules) / weights.sum()

    def __call__(self, formula):
        scores = self.mixed(formula, lambda molecules: self.predicted(self.scores, molecules))
        if self.on_mixtures:
            return np.r_[scores, self.profile.predict([self.mixed(formula, self.features)])[0]]
        return np.r_[scores, self.mixed(formula, lambda molecules: self.predicted(self.profile, molecules))]


def judges_of(store, catalogue):
    kinds = {"by potency": (True,), "by share": (False,), "on mixtures": (True, True)}
    return {name: Judge(store, catalogue, *kind) for name, kind in kinds.items()}


def main(name="fresh", show=False):
    store, model = open_store(), open_model().formulas
    judges = judges_of(store, model.nose.catalogue)
    rows, added = [], []
    for label, text, wish in edits_of(name):
        base, began = typed_formula(text, Materials(store.library, print)), time.process_time()
        found = edit(model, store.library, parse_targets([wish], store.panel.descriptors, model.words), base)
        seconds, goal, place = time.process_time() - began, found.goal, found.goal.wished.argmax()
        changes = [found.predicted - goal.start, *(one(found.formula) - one(base) for one in judges.values())]
        seen = [change[place] / (goal.wanted - goal.start)[place] for change in changes]
        new = {one: share for one, share in found.formula.items() if one not in base.materials}
        added += [one.molecule for one in new]
        is_score = place < len(store.panel.descriptors)
        rows.append([*seen, is_score, not goal.missed(found.predicted), found.kept, len(new), seconds])
        if show:
            print(
                label, wish, np.round(seen, 2), *(f"{one.label} {share:.2%};" for one, share in new.items())
            )
    *seen, is_score, reached, kept, counts, seconds = np.array(rows).T
    print(f"{len(rows)} edits; {reached.sum():.0f} reached by the model itself")
    print("Seen of the wished change, each edit up to 100 %: all, scores, profile. Then all, with no limit")
    for judge, shares in zip(["the model", *judges], seen, strict=True):
        means = (shares.clip(-1, 1)[which].mean() for which in (..., is_score == 1, is_score == 0))
        print(f"  {judge:12}", *(f"{mean:6.1%}" for mean in (*means, shares.mean())))
    barred = sum(bool(facts.restriction(one.key)) or one.inchikey not in one.listed for one in added)
    print(
        f"Added: {counts.mean():.1f} materials on average, at most {counts.max():.0f}; barred or unlisted: {barred}"
    )
    print(f"The base stays by {np.median(kept):.0%}, at least {kept.min():.1%}")
    print(f"CPU seconds: median {np.median(seconds):.2f}, most {seconds.max():.2f}")


if __name__ == "__main__":
    main(*(word for word in sys.argv[1:] if word != "--show"), show="--show" in sys.argv)
