"""`aromatwin sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from aromatwin.common.errors import UserError
from aromatwin.common.text import columns
from aromatwin.lab.cli.output import JsonFlag, emit, note, progress

MAX_PRINTED_SETTINGS = 20


def sweep(
    source: Annotated[str, typer.Argument(metavar="SWEEP", help="A TOML file, or a shipped sweep's name.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or an interrupted sweep's.")],
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. [default: one per core]")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    targets: Annotated[int | None, typer.Option(min=0, help="Random targets, instead of the file's.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a scenario on the twin under many settings, and say which to choose."""
    from aromatwin.common.cluster import cluster
    from aromatwin.common.workers import local
    from aromatwin.lab.pages.kit import write_page
    from aromatwin.lab.pages.sweep import sweep_page
    from aromatwin.lab.sweeps.drive import run_sweep, write_beside
    from aromatwin.lab.sweeps.measures import MEASURES
    from aromatwin.lab.sweeps.plan import load_sweep
    from aromatwin.lab.sweeps.recommendation import verdict_text
    from aromatwin.lab.sweeps.tables import summary_rows

    if workers and scheduler is not None:
        raise UserError("Give --workers or --scheduler, not both. A cluster brings its own workers.")
    planned = load_sweep(source, targets)
    pool = local(workers) if scheduler is None else cluster(scheduler, note)
    try:
        with progress("Sweeping") as report:
            found = run_sweep(planned, out, pool, report)
    except KeyboardInterrupt:
        note(f"Interrupted. The finished runs are kept in {out}: repeat the command to go on.")
        raise typer.Exit(130) from None

    recommendation, ranking = found.recommendation, found.ranking
    shown = sweep_page(planned, ranking, recommendation, found.notes)
    page = write_beside(out / "report.html", lambda path: write_page(shown, path))
    failed = sum(ranked.summary.errors.total() for ranked in ranking)
    rows = [
        [
            *ranked.summary.setting.cells,
            *(measure.number(ranked.summary.measures[name].value) for name, measure in MEASURES.items()),
            verdict_text(ranked),
        ]
        for ranked in ranking[:MAX_PRINTED_SETTINGS]
    ]
    hidden = len(ranking) - len(rows)
    paragraphs = [
        columns([[*planned.varied, *MEASURES, "verdict"], *rows]) + f"\nand {hidden:,} more" * bool(hidden),
        f"{recommendation.advice}. {recommendation.grounds}",
        *([f"{failed:,} of {planned.runs:,} runs failed. {out / 'runs.csv'} says why."] if failed else []),
        *found.notes,
        f"Every setting, with intervals: {found.table}\nCurves and heat maps: {page}",
    ]
    result = {
        "runs": planned.runs,
        "failed": failed,
        "choose_by": planned.file.choose_by,
        "require": planned.requirements,
        "best": dict(recommendation.best.setting.values) if recommendation.best else None,
        "real": recommendation.real,
        "sure": recommendation.sure,
        "advice": f"{recommendation.advice}. {recommendation.grounds}",
        "settings": summary_rows(planned, ranking),
        "notes": found.notes,
    }
    emit(result, "\n\n".join(paragraphs), as_json)
    if failed == planned.runs:
        raise typer.Exit(1)
