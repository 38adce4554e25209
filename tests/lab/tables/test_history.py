import numpy as np
import pytest

from aromatwin.common.errors import UserError
from aromatwin.lab.tables.history import read_history
from support.logs import GAINS, save_log, signal_at, true_features


@pytest.fixture
def history(tmp_path):
    def read(text, **options):
        (tmp_path / "history.csv").write_text(text, encoding="utf-8")
        return read_history(tmp_path / "history.csv", **options)

    return read


@pytest.mark.parametrize(
    "other",
    [
        "Cycle",
        "step no.",
        "Time",
        "t",
        "time (min)",
        "elapsed_s",
        "Timestamp",
        "#",
        "",
        "Run ID",
        "Temp (°C)",
        "total (mL)",
    ],
)
def test_a_time_or_cycle_column_is_never_a_liquid(history, other):
    found = history(f"{other},water,sake,distance\n1,0.5,1.5,3\n2,1.5,1.5,2\n3,1.5,2,1\n")
    assert found.liquids == ("water", "sake")
    assert found.amounts.tolist() == [[0.5, 1.5], [1.5, 1.5], [1.5, 2]]


@pytest.mark.parametrize("values", [(0, 1, 2), (0, 8, 17), (45292.1, 45292.2, 45292.3)])
def test_one_under_an_unknown_name_is_asked_about(history, values):
    text = "Durchlauf,water,sake,distance\n{},0.5,1.5,3\n{},1.5,1.5,2\n{},1.5,2,1\n".format(*values)
    with pytest.raises(UserError, match="Durchlauf counts up like a cycle or a time"):
        history(text)
    assert history(text, liquids=["Water", "sake"]).unused == ("Durchlauf",)


def test_liquids_may_be_named_by_letters_or_differ_by_a_sign(history):
    names = [*"abcdefghijklmnopqrst", "(+)-carvone", "(-)-carvone", "liquid_g", "sample 1"]
    assert history(f"{','.join(names)},distance\n{'1,' * 24}5\n").liquids == tuple(names)


def test_units_are_converted_and_times_read(history):
    found = history("when (min),water (µL),sake_ml,ch2,ch1\n10,500,1.5,3,4\n18,250,2,5,n/a\n")
    assert (found.liquids, found.amounts.tolist()) == (("water", "sake"), [[0.5, 1.5], [0.25, 2]])
    assert found.at_s.tolist() == [0, 480]
    np.testing.assert_array_equal(found.features.values, [[[4], [3]], [[np.nan], [5]]])


@pytest.mark.parametrize(
    "pattern",
    ["ch{c}_f{f}", "f{f}_ch{c}", "Sensor {c} param {f}", "c{c}f{f}", "ch{c}_{f}", "feature_{c}_{f}"],
)
def test_feature_columns_are_sorted_into_channels(history, pattern):
    names = [pattern.format(c=c, f=f) for f in (1, 2) for c in (1, 2, 3)]
    found = history(f"water,sake,{','.join(names)}\n1,1,11,21,31,12,22,32\n")
    assert found.liquids == ("water", "sake")
    assert found.features.values.tolist() == [[[11, 12], [21, 22], [31, 32]]]


def test_a_date_and_a_time_of_day_are_joined(history):
    found = history("date,time,a,b,ch1\n01/02/2025,16:00,1,1,5\n02/02/2025,9:30,1,2,6\n")
    assert found.at_s.tolist() == [0, 17.5 * 3600]


def test_each_row_may_name_a_recording_as_windows_writes_paths(history, tmp_path):
    (tmp_path / "logs").mkdir()
    time_s = np.arange(880) / 20
    for scale in (1, 2):
        save_log(tmp_path / f"logs/blend {scale}.csv", "t,a,b,c", time_s, *signal_at(time_s, scale * GAINS).T)
    found = history("water,sake,Recording\n1,3,logs\\blend 1.csv\n2,2,logs/blend 2.csv\n")
    assert found.compositions.tolist() == [[0.25, 0.75], [0.5, 0.5]]
    assert found.features.values == pytest.approx(
        np.array([true_features(), 2 * true_features()]), rel=0.04, abs=0.01
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5,1,0\n2,0,1\n", "no row names the columns"),
        ("distance,water\n5,1\n", "2 to 64 liquids, and 1 were found"),
        ("distance,water,Water\n5,1,1\n", "2 columns are named water"),
        ("distance,f(z),a,b\n5,1,1,1\n", "could each be the objective"),
        ("distance,a,b\n5,1,-1\n", "line 2, column b: an amount cannot be negative"),
        ("distance,a,b\n5,1,1\n4,0,0\n", "line 3: every amount is 0"),
        ("distance,a,b\n5,1,1\n4,,1\n", "line 3, column a: the cell is empty"),
        ("distance,a,b,c\n5,1,1,x\n4,1,1,2\n", "line 2, column c: 'x' is not a number"),
        ("distance,a (g),b (g)\n5,1,1\n", "this is a mass"),
        ("distance,a (mL),b (mL),c\n5,1,1,1\n", "c has no unit"),
        ("distance,a,b,Säure\n5,0.5,0.5,7\n4,0.2,0.8,6\n", "Säure stands beside fractions"),
        ("distance,a,b,Grad\n5,1,2,24\n4,2,2.5,25\n", "Grad hardly changes"),
        ("distance,a (mL),b (mL),all (mL)\n5,1,2,3\n4,2,2,4\n3,2,3,5\n", "all .mL. is the sum of the others"),
        ("a (uL);b (uL);distance\n800;2.400;1\n720;2.460;2\n", "may mean 2.4 or 2400"),
        ("cycle,distance,a,b\n1,5,1,1\n2,4,1,2\nTotal,9,2,3\n", "line 4: 'Total' marks a summary"),
        ("a,b,file\n1,1,gone.csv\n", "line 2, column file: there is no file .*gone.csv"),
        ("distance,a,b\n" + "5,1,1\n" * 2001, "may have 2,000 rows"),
    ],
    ids=lambda text: text[:24],
)
def test_a_history_that_cannot_be_trusted_is_refused(history, text, message):
    with pytest.raises(UserError, match=message):
        history(text)


def test_a_spreadsheets_day_numbers_are_dates(tmp_path):
    (path := tmp_path / "history.csv").write_text(
        "time,a (mL),b (mL),ch1\n45356.375,1,2,5\n45356.5,2,1,6\n45358.375,1,1,7\n", encoding="utf-8"
    )
    assert read_history(path).features.unix_s.tolist() == [1709629200, 1709640000, 1709802000]


@pytest.mark.parametrize(
    ("form", "amounts"),
    [
        *((form, "1000,3000") for form in ("{} (microliters)", "{} (mcL)", "{}-uL", "{}..uL.", "µL {}")),
        *((form, "0.997,2.355") for form in ("{}_g", "{} (grams)", "{} in grams", "{}/g")),
        ("{} millilitres", "1,3"),
    ],
)
def test_a_unit_of_amount_counts_however_it_is_spelt(history, form, amounts):
    read = history(f"{form.format('water')},{form.format('ethanol')},distance\n{amounts},7\n")
    assert (read.liquids, read.unit) == (("water", "ethanol"), "mL")
    assert read.amounts[0] == pytest.approx([1, 3], abs=0.01)


@pytest.mark.parametrize("channels", ["x_g,x_b,y_g,y_b", "g_1,g_2,g_3,g_4"])
def test_a_g_in_a_channels_name_is_no_gram(history, channels):
    read = history(f"water,ethanol,{channels}\n1,3,5,6,7,8\n", features=channels.split(","))
    assert (read.liquids, read.features.values.size) == (("water", "ethanol"), 4)


@pytest.mark.parametrize("unit", ["mol", "mole fraction", "drops", "wt fraction"])
def test_an_amount_that_is_no_volume_is_not_taken_for_one(history, unit):
    with pytest.raises(UserError, match=f"{unit} cannot be converted"):
        history(f"water ({unit}),ethanol ({unit}),distance\n0.25,0.75,7\n")
