import socket

import pandas as pd
import pytest

from support.sweeps import SMALL, sweep_file


def results(folder):
    return [(folder / name).read_bytes() for name in ("runs.csv", "summary.csv", "report.html")]


@pytest.fixture
def on_one_worker(aromatwin, tmp_path):
    return aromatwin("sweep", sweep_file(tmp_path), "--out", tmp_path / "one", "--workers", 1, "--json").json


@pytest.fixture
def scheduler():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    quiet = {"scheduler_kwargs": {"dashboard": False}, "worker_dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options, **quiet) as cluster:
        yield cluster


def test_two_workers_give_the_results_of_one(aromatwin, tmp_path, on_one_worker):
    done = aromatwin("sweep", tmp_path / "trial.toml", "--out", tmp_path / "two", "--workers", 2)
    assert done.status == 0
    assert "moves.step_ml" in done.out
    assert "uncalibrated twin" in done.out
    assert results(tmp_path / "two") == results(tmp_path / "one")

    assert (on_one_worker["runs"], on_one_worker["failed"]) == (6, 0)
    means = pd.read_csv(tmp_path / "one/runs.csv").groupby("moves.step_ml").used_ml.mean()
    assert {row["moves.step_ml"]: row["used_ml"] for row in on_one_worker["settings"]} == pytest.approx(
        means.to_dict()
    )


def test_a_finished_sweep_answers_another_question_without_a_run_and_keeps_the_first_answer(
    aromatwin, tmp_path, on_one_worker, monkeypatch
):
    monkeypatch.setattr("aromatwin.common.workers.local", lambda _: pytest.fail)
    first = results(tmp_path / "one")
    command = "sweep", sweep_file(tmp_path, f'choose_by = "used_ml"\nrequire.success = 0\n{SMALL}'), "--out"
    for _ in range(2):
        assert "report-2.html" in aromatwin(*command, tmp_path / "one").out
    assert results(tmp_path / "one") == first
    assert pd.read_csv(tmp_path / "one/summary-2.csv").used_ml.is_monotonic_increasing


def test_a_dask_cluster_gives_the_results_of_one_worker(aromatwin, tmp_path, on_one_worker, scheduler):
    command = ["sweep", tmp_path / "trial.toml", "--out", tmp_path / "dask", "--json"]
    assert aromatwin(*command, "--scheduler", scheduler.scheduler_address).json == on_one_worker
    assert results(tmp_path / "dask") == results(tmp_path / "one")
    assert scheduler.scheduler.n_tasks >= 6


def test_a_scheduler_that_does_not_answer_is_named(aromatwin, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("aromatwin.common.cluster.CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        done = aromatwin("sweep", sweep_file(tmp_path), "--out", tmp_path / "out", "--scheduler", address)
    assert done.status == 2
    assert f"--scheduler {address}" in done.err


def test_an_address_without_a_port_is_refused(aromatwin, tmp_path):
    pytest.importorskip("distributed")
    done = aromatwin("sweep", sweep_file(tmp_path), "--out", tmp_path / "out", "--scheduler", "127.0.0.1")
    assert done.status == 2
    assert "missing port" in done.err


def test_workers_and_a_scheduler_exclude_each_other(aromatwin, tmp_path):
    done = aromatwin("sweep", "sensor-quality", "--out", tmp_path, "--workers", 2, "--scheduler", "")
    assert done.status == 2
    assert "not both" in done.err
