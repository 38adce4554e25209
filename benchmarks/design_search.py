"""Short recipes against the paper's method, judged by models that neither search has seen.

    python benchmarks/design_search.py [CASES] [SEED]

Run `aromatwin design train` and `aromatwin design train --model paper` first. A judge scores the base and each
recipe; the wish is its own score of the base, times the factor.
"""

import sys
import time

import numpy as np
from design_common import random_recipe

from aromatwin.design.evaluation import extra_trees
from aromatwin.design.library import Library
from aromatwin.design.paper.model import IN_RANGE, train_paper
from aromatwin.design.paper.search import paper_search
from aromatwin.design.search import HOLD, search
from aromatwin.design.spectra import normalised
from aromatwin.design.targets import DescriptorTarget
from aromatwin.lab.designing.home import open_model, open_store

WISHED = ["fruit", "sweet", "flower", "spices", "grass", "bakery", "wood", "garlic", "sour", "burnt"]


def judges_of(store):
    library, panel = store.library, store.panel
    cut = Library(library.molecules, normalised(library.spectra * IN_RANGE), library.owners)
    narrow_trees = extra_trees(cut, panel, seed=1)
    return {
        "extra trees, m/z 26-262": extra_trees(library, panel, seed=1),
        "extra trees, m/z 51-262": lambda spectra: narrow_trees(normalised(spectra * IN_RANGE)),
        "the paper's network, another seed": train_paper(library, panel, seed=1).predict,
    }


def run(find, model, library, cases):
    designs, seconds = [], []
    for base, wish in cases:
        began = time.process_time()
        designs.append(find(model, library, [wish], base))
        seconds.append(time.process_time() - began)
    sizes = [len(design.recipe.molecules) for design in designs]
    reached = sum(not design.goal.missed(design.scores) for design in designs)
    print(
        f"{model.kind:8} {np.median(sizes):.0f} ingredients (most {max(sizes)}); {np.median(seconds):.2f} s"
        f" (most {max(seconds):.2f}); by its own model it reaches {reached} of {len(cases)} wishes"
    )
    return np.array([design.spectrum for design in designs])


def make_cases(library, count, seed):
    random = np.random.default_rng(seed)
    return [
        (
            random_recipe(library.ingredients, random.integers(3, 10), random),
            DescriptorTarget(WISHED[number % len(WISHED)], random.choice([1.5, 2, 3]), is_factor=True),
        )
        for number in range(count)
    ]


def report(judges, descriptors, cases, blends):
    wished = np.array([[name == wish.descriptor for name in descriptors] for _, wish in cases])
    factors = np.where(wished, [[wish.value] for _, wish in cases], 1)
    for title, judge in judges.items():
        wanted = judge(blends["unchanged"]) * factors
        print(
            f"Judged by {title}: mean miss of the wish, drift of the others, and both weighted 1 and {HOLD}"
        )
        for name, spectra in blends.items():
            squares = (judge(spectra) - wanted) ** 2
            both = np.sqrt((squares * np.where(wished, 1, HOLD)).sum(axis=1))
            drift = np.sqrt(squares[~wished].reshape(len(cases), -1).mean(axis=1))
            print(
                f"  {name:10} {np.sqrt(squares[wished]).mean():6.2f} {drift.mean():6.2f} {both.mean():6.2f}"
            )


def main(count=20, seed=2026):
    store = open_store()
    library, cases = store.library, make_cases(store.library, count, seed)
    blends = {
        "unchanged": np.array([base.spectrum(library) for base, _ in cases]),
        "default": run(search, open_model(), library, cases),
        "paper": run(paper_search, open_model("paper"), library, cases),
    }
    report(judges_of(store), store.panel.descriptors, cases, blends)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
