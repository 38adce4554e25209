"""Small sweep files, and made-up runs of them."""

from aromatwin.lab.sweeps.plan import load_sweep
from aromatwin.lab.sweeps.ranking import rank
from aromatwin.lab.sweeps.recommendation import recommend
from aromatwin.lab.sweeps.score import RunScore
from aromatwin.lab.sweeps.summary import summarise

HEAD = 'scenario = "ternary"\n'
QUICK = '[set]\nsearch.strategy = "dopbo"\nsearch.max_cycles = 2\n'
SMALL = f"{HEAD}targets = 3\n{QUICK}[vary]\nmoves.step_ml = [0.3, 0.5]\n"


def sweep_file(folder, text=SMALL, name="trial.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def run(moves, used_ml=10.0, pots=(4.0,), error=0.02):
    return RunScore("out_of_cycles", "", moves, 30, 4.0, used_ml, 4.0, error, 0, list(pots), [0.5, error])


def judged(folder, text, *scores):
    """The sweep, its ranking and its recommendation, given each setting's runs."""
    sweep = load_sweep(sweep_file(folder, f"{HEAD}targets = {len(scores[0])}\n{text}"))
    ranking = rank(sweep, summarise(sweep, scores.__getitem__))
    return sweep, ranking, recommend(sweep, ranking)
