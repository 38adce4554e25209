"""Carrying a sweep out, from its start or from wherever it was interrupted."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory

from aromatwin.common.errors import UserError
from aromatwin.common.files import replacing
from aromatwin.common.workers import Workers, run_jobs
from aromatwin.lab.rig.estimates import estimates
from aromatwin.lab.rig.twin import build_twin
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.sweeps.fingerprint import fingerprints
from aromatwin.lab.sweeps.plan import Sweep
from aromatwin.lab.sweeps.ranking import Rank, rank
from aromatwin.lab.sweeps.recommendation import Recommendation, recommend
from aromatwin.lab.sweeps.score import Job, RunScore, score
from aromatwin.lab.sweeps.store import SweepStore, open_store
from aromatwin.lab.sweeps.summary import summarise
from aromatwin.lab.sweeps.tables import run_rows, summary_rows
from aromatwin.recordings.write import write_csv

Report = Callable[[int, int], None]
"""Is told how many runs are finished, and how many there are."""

KILLED = RunScore("failed", "The worker process died during this run, twice. It may have run out of memory.")
UNCALIBRATED = (
    "This rests on an uncalibrated twin, whose sensor is made up. On yours, another setting may do best."
)


@dataclass(frozen=True, eq=False)
class Findings:
    ranking: list[Rank]
    recommendation: Recommendation
    notes: list[str]
    """The values of the scenario that are only guessed or estimated."""
    table: Path
    """The CSV file with a row for each setting."""


def run_sweep(sweep: Sweep, folder: Path, workers: Workers, report: Report = lambda *_: None) -> Findings:
    """Do the runs that `folder` lacks, then write the tables that it lacks."""
    notes = _rehearse(sweep)
    with open_store(folder, *fingerprints(sweep)) as store:
        _run_missing(sweep, store, workers, report)
        if len(releases := store.releases()) > 1:
            notes.append(
                f"The runs were made by aromatwin {' and '.join(releases)}, which may choose other moves."
            )
        ranking = rank(sweep, summarise(sweep, store.scores))
        if not (path := folder / "runs.csv").exists():
            numbers = range(len(sweep.settings))
            write_csv((row for each in numbers for row in run_rows(sweep, each, store.scores(each))), path)
        table = write_beside(folder / "summary.csv", partial(write_csv, summary_rows(sweep, ranking)))
    return Findings(ranking, recommend(sweep, ranking), notes, table)


def write_beside(path: Path, write: Callable[[Path], object]) -> Path:
    """Write to `path`, or if that holds something else to `NAME-2` and so on. Returns the file with this content.

    A finished sweep that is asked another question has another answer, and the first one is not overwritten.
    """
    with TemporaryDirectory() as folder:
        write(draft := Path(folder, path.name))
        places = chain([path], (path.with_stem(f"{path.stem}-{number}") for number in count(2)))
        place = next(each for each in places if not each.exists() or each.read_bytes() == draft.read_bytes())
        if not place.exists():
            with replacing(place) as copy:
                copy.write_bytes(draft.read_bytes())
    return place


def _run_missing(sweep: Sweep, store: SweepStore, workers: Workers, report: Report) -> None:
    finished = store.finished()
    # Trial by trial, so that quick and slow settings alternate and the time left is known early.
    jobs = (
        Job(setting, trial, sweep.scenario(setting, trial), sweep.file.tolerance)
        for trial in range(sweep.trials)
        for setting in range(len(sweep.settings))
        if (setting, trial) not in finished
    )
    report(len(finished), sweep.runs)
    with closing(run_jobs(score, jobs, workers)) as answers:
        for done, (job, answer) in enumerate(answers, len(finished) + 1):
            store.add(job.setting, job.trial, answer or KILLED)
            report(done, sweep.runs)


def _rehearse(sweep: Sweep) -> list[str]:
    """Build each setting's twin, so that a mistake is refused now and not found in a thousand failed runs."""
    notes: dict[str, None] = {}
    for number, setting in enumerate(sweep.settings):
        scenario = sweep.scenario(number, 0)
        try:
            build_twin(scenario)
            plan_for(scenario)
        except UserError as error:
            raise UserError(f"{sweep.name}, with {setting.label}: {error}") from None
        notes |= dict.fromkeys(estimates(scenario))
    if not all(setting.scenario.twin.calibration for setting in sweep.settings):
        notes = {UNCALIBRATED: None} | notes
    if len({setting.scenario.moves_freely for setting in sweep.settings}) > 1:
        notes[
            "Some settings move freely and others in fixed steps. A [moves] table gives them all the same steps."
        ] = None
    return list(notes)
