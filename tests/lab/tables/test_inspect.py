import tomllib

import numpy as np

from support.logs import save_log, signal_at

TIME_S = np.arange(440) / 10


def test_a_log_is_listed_drawn_and_given_keys_to_paste(aromatwin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header = "Monday\ntime (s),<b>1 (mV),g2,dead,RH,Label"
    path = save_log(tmp_path / "log.csv", header, TIME_S, *signal_at(TIME_S).T[:2], *np.ones((3, 440)))
    found = aromatwin("inspect", path, "--json").json
    assert (found["channels"], found["units"]) == (["<b>1", "g2", "dead"], ["mV", "", ""])
    assert (found["conditions"], found["rate_hz"], found["exposures"]) == (["RH"], 10, 2)
    assert found["ignored"] == {"Label": "a label or a setting", "line 1": "title"}
    assert found["problems"] == ["Left out, as dead (it never changes): channel dead."]
    page = (tmp_path / found["page"]).read_text(encoding="utf-8")
    assert "never changes" in page and "<b>1" not in page

    printed = aromatwin("inspect", path, "--no-page", "--layout", "channels=g2").out
    assert tomllib.loads(printed.split("--layout:")[1]) == {
        "time_column": "time (s)",
        "channels": ["g2"],
        "conditions": ["RH"],
    }


def test_a_history_in_shift_jis_shows_its_liquids(aromatwin, tmp_path):
    (tmp_path / "h.csv").write_text(
        "水 (mL),酒 (mL),温度,ch1,id\n1,2,25,5,7\n2,1,26,6,8\n", encoding="shift-jis"
    )
    found = aromatwin("inspect", tmp_path / "h.csv", "--encoding", "shift-jis", "--json").json
    assert (found["liquids"], found["channels"], found["conditions"]) == (
        ["水", "酒"],
        ["ch1"],
        ["temperature"],
    )
    assert list(found["ignored"]) == ["id"]


def test_a_history_in_grams_is_listed_without_densities_though_its_first_row_counts(aromatwin, tmp_path):
    (path := tmp_path / "history.csv").write_text(
        "sake (g),mirin (g),distance\n1,2,3\n2,1,2\n", encoding="utf-8"
    )
    found = aromatwin("inspect", path, "--json").json
    assert (found["liquids"], found["rows"]) == (["sake", "mirin"], 2)


def test_a_column_number_of_5000_digits_is_refused(aromatwin, tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "t,a\n" + "".join(f"{t},5\n" for t in range(20)), encoding="utf-8"
    )
    assert "far too long" in aromatwin("inspect", path, "--layout", f"channels={'9' * 5000}").err


def test_a_history_in_per_cent_is_no_log_and_a_log_of_gases_in_per_cent_is_no_history(aromatwin, tmp_path):
    path = tmp_path / "table.csv"
    for second, liquids in ((lambda n: 100 - n, ["O2", "CO2"]), (lambda n: 5 + n / 9, [])):
        rows = [f"{n},{second(n)},{1 + n / 7}" for n in range(10, 70, 3)]
        path.write_text("\n".join(["O2 (%),CO2 (%),ch1", *rows]), encoding="utf-8")
        assert aromatwin("inspect", path, "--no-page", "--json").json["liquids"] == liquids


def test_a_remark_in_a_history_is_named(aromatwin, tmp_path):
    path = tmp_path / "history.csv"
    path.write_text("a (mL),b (mL),distance\n1,3,9\n# new vial\n2,3,8\n2,4,7\n", encoding="utf-8")
    assert aromatwin("inspect", path, "--json").json["ignored"] == {"line 3": "remark"}
