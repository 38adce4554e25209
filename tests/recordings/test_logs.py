"""Logs as boards, serial monitors and instruments write them."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest

from aromatwin.common.errors import UserError
from aromatwin.recordings.layout import Layout, stated_layout
from aromatwin.recordings.logs import open_log

ROWS = range(120)
PEAK = np.array(
    [0 if t < 20 else 1 - np.exp((20 - t) / 5) if t <= 60 else np.exp((60 - t) / 9) for t in ROWS]
)
NOISE = np.random.default_rng(0).normal(0, 0.3, (2, len(ROWS)))
A, B = (np.outer([200, 90], PEAK) + np.c_[[120, 300]] + NOISE).round(1).tolist()
AT = [datetime(2024, 3, 5, 23, 59, 1) + timedelta(seconds=t) for t in ROWS]
LVM = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDecimal_Separator\t,\nX_Columns\t{}\n"
    "***End_of_Header***\t\n\t\nChannels\t2\t\t\nDate\t2024/03/05\t2024/03/05\t\nTime\t23:59:01,0\t23:59:01,0\t\n"
    "X0\t0\t0\t\nDelta_X\t1,0E+0\t1,0E+0\t\n***End_of_Header***\t\t\t\n"
)
NOS = (
    "[FileInfo]\nChannels = 3\n\n[Channels]\nMQ2\tx\t1\nMQ3\ty\t2\nChamberFlow\t[ml/min]\t7\n\n"
    "[Data]\n; 2024/3/5 23:59:01\n"
)
KINDS = {
    "a serial monitor": ("23:59:00.000 -> MQ2,MQ3\n", "{at:%X}.000 -> {a},{b}"),
    "named values": ("Warming up\nR0 = 9.8\n", "{at:%X}.000 -> MQ2: {a} ppm | MQ3: {b} ppm | Temp: 25°C"),
    "a value on each line": (
        "",
        "millis = {t}000\nMQ2 = {a} KOhms\nMQ3 = {b} KOhms\nPressure = 1003.2 hPa\n",
    ),
    "names between the values": ("", "{at:%X},MQ2,{a},MQ3,{b}"),
    "JSON on each line": ("", '{{"ts": {unix}, "MQ2": {a}, "MQ3": {b}, "label": "coffee"}}'),
    "marks around each row": ("t,MQ2,MQ3\n", "<{t},{a},{b}>"),
    "each row in quotes": ('"t,MQ2,MQ3"\n', '"{t},{a},{b}"'),
    "a mark at each row's end": ("t,MQ2,MQ3\n", "{t},{a},{b},;"),
    "a remark after each row": ("t,MQ2,MQ3\n", "{t},{a},{b}\n# fine"),
    "old rows above the header": ("7,1\n8,1,2\nt,MQ2,MQ3\n", "{t},{a},{b}"),
    "a time that the header lacks": ("MQ2,MQ3\n", "{at:%X},{a},{b}"),
    "spaces in the time": ("timestamp MQ2 MQ3\n", "{at} {a} {b}"),
    "hours, minutes and seconds": ("hour,minute,second,MQ2,MQ3\n", "{at:%H,%M,%S},{a},{b}"),
    "an unknown word for time": ("aika,MQ2,MQ3\n", "{t}.5,{a},{b}"),
    "labels and settings": ("T,No,time,MQ2,Label_Tag,MQ3,heater (V),fan\n", "24,{t},{t},{a},2,{b},5,1"),
    "a row for each value": ("time,sensor,value\n", "{t},MQ2,{a}\n{t},MQ3,{b}\n{t},humidity,40"),
    "LabVIEW without times": (LVM.format("No") + "X_Value\tMQ2\tMQ3\tComment\n", "\t{ca}\t{cb}"),
    "a terminal's time before a tab": ("time,MQ2,MQ3\n", "{at}\t{a},{b}"),
    "Python's logging": ("MQ2,MQ3\n", "{at},000 - INFO - [{a}, {b}]"),
    "a printed dict": ("", "{{'time': {unix}, 'MQ2': {a}, 'MQ3': {b}}}"),
    "a time beside each channel": ("t1 (s),MQ2,t2,MQ3\n", "{t},{a},{t}.1,{b}"),
    "LabVIEW without a segment's header": (
        LVM.format("One").partition("\t\nChannels")[0] + "X_Value\tMQ2\tMQ3\tComment\n",
        "{t},0\t{ca}\t{cb}",
    ),
    "LabVIEW with a special block, saved by a spreadsheet": (
        LVM.format("One").replace("X0", "***Start_Special***\n\n7\n***End_Special***\nX0").replace("\t", ";")
        + "X_Value;MQ2;MQ3;Comment;;\n",
        "{t};{ca};{cb};;;",
    ),
    "LabVIEW with a clock among its channels": (
        LVM.format("No") + "X_Value\tTime (ms)\tMQ2\tMQ3\tComment\n",
        "\t{t}000\t{ca}\t{cb}",
    ),
    "LabVIEW with a header for each row": (
        LVM.format("No").partition("\t\nChannels")[0],
        "\t\nChannels\t2\nDate\t{at:%Y/%m/%d}\nTime\t{at:%X},0\nX_Value\tMQ2\tMQ3\n\t{ca}\t{cb}",
    ),
    "LabVIEW with a time each": (
        LVM.format("Multi") + "X_Value\tMQ2\tX_Value\tMQ3\tComment\n",
        "{t}\t{ca}\t{t}\t{cb}",
    ),
}


def rows(form):
    cells = (
        {"t": t, "a": A[t], "b": B[t], "at": AT[t], "unix": 1709683141 + t}
        | {"ca": str(A[t]).replace(".", ","), "cb": str(B[t]).replace(".", ",")}
        for t in ROWS
    )
    return "".join(form.format(**row) + "\n" for row in cells)


@pytest.fixture
def read(tmp_path):
    def read(text, **keys):
        (tmp_path / "log.txt").write_text(text, encoding="utf-8")
        return open_log(tmp_path / "log.txt", None, Layout(**keys))

    return read


def assert_is_the_signal(recording, channels=("MQ2", "MQ3")):
    assert recording.channels == channels
    assert recording.signal.T.tolist() == [A, B]
    assert recording.time_s - recording.time_s[0] == pytest.approx(ROWS)
    assert np.subtract(recording.edges_s, recording.time_s[0]) == pytest.approx([20, 60], abs=0.3)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_same_recording_and_so_does_its_layout(read, kind, tmp_path):
    text = KINDS[kind][0] + rows(KINDS[kind][1])
    log = read(text)
    assert_is_the_signal(log.recording)
    assert log.problems == []
    (tmp_path / "keys.toml").write_text(log.layout.as_toml(), encoding="utf-8")
    assert_is_the_signal(open_log(log.path, None, stated_layout([str(tmp_path / "keys.toml")])).recording)


def test_pen3_gives_its_gas_channels_its_flow_and_its_date(read):
    log = read(NOS + rows("{a}\t{b}\t1.7\t0\t{t}"), rate_hz=1.0)
    assert_is_the_signal(log.recording)
    assert (log.recording.conditions, log.samples.clock.unix_s) == (pytest.approx({"flow": 1.7}), 1709683141)


def test_a_bosch_board_gives_a_channel_for_each_heater_step(read):
    keys = ["timestamp_since_poweron", "resistance_gassensor", "heater_profile_step_index", "label_tag"]
    block = [[1000 * t + 300 * step, value, step, 1] for t in ROWS for step, value in enumerate((A[t], B[t]))]
    body = {"dataColumns": [{"key": key} for key in keys], "dataBlock": block}
    log = read(json.dumps({"rawDataBody": body}, indent=1))
    assert_is_the_signal(log.recording, ("resistance_gassensor 0", "resistance_gassensor 1"))
    assert log.layout.split_by == ["heater_profile_step_index"]


def test_nitric_oxide_is_a_channel_and_conditions_are_converted(read):
    log = read("time (ms),NO,NO2,Temp (°F),RH,P (Pa)\n" + rows("{t}000,{a},{b},77,40,101300"))
    assert_is_the_signal(log.recording, ("NO", "NO2"))
    assert log.recording.conditions == pytest.approx({"temperature": 25, "humidity": 40, "pressure": 1013})


@pytest.mark.parametrize(
    ("name", "value"), [("Temp ref", 25), ("temp_F", 77), ("tempF", 77), ("Temp K", 298.15)]
)
def test_a_temperature_is_converted_only_by_its_unit(read, name, value):
    log = read(f"time (s),g1,g2,{name}\n" + rows(f"{{t}},{{a}},{{b}},{value}"))
    assert log.recording.conditions == pytest.approx({"temperature": 25})


def test_a_meter_that_changes_its_range_is_read_in_one_unit(read):
    cells = [f"{a} kOhm" if a < 250 else f"{a / 1000:.4f} MOhm" for a in A]
    recording = read("t,R\n" + "".join(f"{t},{cell}\n" for t, cell in enumerate(cells))).recording
    assert (recording.labels, recording.signal[:, 0]) == (("R (kOhm)",), pytest.approx(A))


@pytest.mark.parametrize("letter", "kK")
def test_a_k_after_a_number_is_a_thousand_unless_it_can_be_kelvin(read, letter):
    cells = [f"{5 * a:g}" if a < 200 else f"{a / 200:.4f}{letter}" for a in A]
    recording = read(
        "t,R,box\n" + "".join(f"{t},{cell},298.15 K\n" for t, cell in enumerate(cells))
    ).recording
    assert (recording.labels, recording.signal[:, 0] / 5) == (("R",), pytest.approx(A))
    assert recording.conditions == pytest.approx({"temperature": 25})


def test_a_file_that_ends_within_a_number_loses_that_number(read):
    log = read("t,MQ2,MQ3\n" + rows("{t},{a},{b}")[:-4])
    assert log.problems == ["Left out 1 stray value, such as 29: channel MQ3, line 121."]
    assert log.recording.signal[-1, 1] == pytest.approx(B[-1], abs=2)


def test_a_valve_column_that_marks_the_purge_is_asked_about(read):
    text = "t,valve,MQ2,MQ3\n" + "".join(f"{t},{int(not 20 <= t < 60)},{A[t]},{B[t]}\n" for t in ROWS)
    assert "give its other value as `sample_flag`" in read(text).problems[-1]
    assert_is_the_signal((log := read(text, sample_flag=0)).recording)
    assert log.problems == []


def test_a_file_without_names_takes_them_or_their_numbers_from_the_layout(read):
    text = rows("45\t25\t{a}\t{b}")
    assert "give `conditions` or `header`" in read(text).problems[-1]
    assert_is_the_signal(read(text, rate_hz=1.0, conditions=[1, 2]).recording, ("ch1", "ch2"))
    named = read(text, rate_hz=1.0, header=["humidity", "temperature", "MQ2", "MQ3"]).recording
    assert_is_the_signal(named)
    assert named.conditions == {"humidity": 45, "temperature": 25}


def test_lines_that_are_skipped_or_mended_are_named(read):
    lines = ["t,MQ2,MQ3", *rows("{t},{a},{b}").splitlines()]
    lines[5], lines[40], lines[90] = "4,1,2,3,4", f"39,-9999,{B[39]}", "sample out"
    log = read("\n".join(lines))
    assert "2 lines skipped (damaged at line 6; remark at line 91)" in log.summary
    assert "1 stray value, such as -9999: channel MQ2, line 41" in log.problems[0]
    assert log.recording.signal[38, 0] == pytest.approx(A[39], abs=1)


def test_a_valve_of_three_positions_is_asked_about_and_then_used(read):
    text = "t,Phase,MQ2,MQ3\n" + "".join(f"{t},{1 + (t >= 20) + (t >= 60)},{A[t]},{B[t]}\n" for t in ROWS)
    assert read(text).problems == ["If Phase shows the valve, give `flag_column` and `sample_flag`."]
    assert "from column Phase" in read(text, sample_flag=2).summary


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rows("MQ2\n{a}\nMQ3\n{b}"), "names and values on lines of their own"),
        ("t,a,b\n" + rows("{t},{a},{b}") + "t,b,a\n200,1,2\n", "line 122: the columns change their order"),
        ("Time in s MQ 2 MQ 3\n" + rows("{t} {a} {b}"), "Give the layout key `header`"),
        (LVM.format("No")[:150], "LabVIEW .lvm file, but is cut short"),
        ("t,R\n" + rows("{t},{a} kOhm") + "200,5 mV\n", "line 122, column R: it is in mV"),
    ],
    ids=range(5),
)
def test_what_could_be_misread_is_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_layout_keys_need_no_quotation_marks_and_a_misspelt_one_is_refused():
    stated = stated_layout(
        ["channels=MQ-2,MQ 3", "conditions=1,2", "separator=tab", "exposures_s=[[1, 2.5]]"]
    )
    assert stated == Layout(
        channels=["MQ-2", "MQ 3"], conditions=[1, 2], separator="\t", exposures_s=[[1, 2.5]]
    )
    with pytest.raises(UserError, match="chanels is not a known key; write channels"):
        stated_layout(["chanels=1"])


@pytest.mark.parametrize(
    ("value", "message"),
    [("[" * 3000 + "]" * 3000, "too deeply"), ("9" * 5000, "far too long")],
    ids=["deep", "long"],
)
def test_a_layout_that_is_too_deep_or_too_long_is_refused_plainly(tmp_path, value, message):
    (tmp_path / "keys.toml").write_text(f"channels = {value}", encoding="utf-8")
    for given in (f"channels={value}", str(tmp_path / "keys.toml")):
        with pytest.raises(UserError, match=message):
            stated_layout([given])


def test_a_set_concentration_and_a_file_of_several_samples_are_pointed_out(read):
    body = "".join(f"{t},{A[t]},{B[t]},{20 * (20 <= t < 60)},{'tea' if t < 70 else 'air'}\n" for t in ROWS)
    setting, samples = read(f"t,MQ2,MQ3,CO (ppm),Label\n{body}").problems
    assert setting == "Left out, as a setting (it moves only in a few large steps): channel CO."
    assert samples.startswith("Label changes (tea, air), so the file may hold several samples")


def test_an_index_that_goes_up_and_down_is_a_channel(read):
    log = read("index,t,VOC Index,NH3 conc\n" + rows("{t},{t},{a:.0f},{b}"))
    assert log.recording.channels == ("VOC Index", "NH3 conc")


def test_labview_has_no_date_in_1904_and_counts_its_seconds_from_then(read):
    undated = LVM.format("One").replace("2024/03/05", "1904/01/01") + "X_Value\tMQ2\tMQ3\tComment\n"
    assert read(undated + rows("{t}\t{ca}\t{cb}")).samples.clock.unix_s is None
    since_1904 = "".join(f"{3792527941 + t}\t{A[t]}\t{B[t]}\n" for t in ROWS)
    assert read(undated + since_1904).samples.clock.unix_s == 1709683141


def test_labview_names_a_unit_once_and_its_comments_can_show_the_valve(read):
    head = LVM.format("One").replace("X0", "Y_Unit_Label\tmV\tmV\t\nX0") + "X_Value\tMQ2 (mV)\tMQ3\tComment\n"
    body = "".join(f"{t}\t{A[t]}\t{B[t]}\t{'in' if 20 <= t < 60 else 'out'}\n" for t in ROWS)
    log = read(head + body.replace("\n30\t", "\npaused\n30\t"), flag_column="Comment", sample_flag="in")
    assert log.recording.labels == ("MQ2 (mV)", "MQ3 (mV)")
    assert "from column Comment; 1 line skipped (remark at line 46)" in log.summary


def test_pen3_may_have_a_local_date_spaces_in_names_and_a_section_after_its_rows(read):
    head = "; by WinMuster\n" + NOS.replace("2024/3/5", "5.3.2024").replace("MQ", "MQ ")
    log = read(head + "1\t2\n" + rows("{ca}\t{cb}\t1,7\t0\t{t}") + "[End]\n7\t7\t7\t7\t7\n", rate_hz=1.0)
    assert_is_the_signal(log.recording, ("MQ 2", "MQ 3"))
    assert log.samples.clock.unix_s == 1709683141


@pytest.mark.parametrize(
    "stamp",
    [
        "{at:%Y-%m-%d_%H-%M-%S}",
        "{at:%d.%m.%Y - %X}",
        "{at:%Y/%m/%d %X}:000",
        "{at:%Y}年{at:%m}月{at:%d}日 {at:%X}",
        "{at:%d.%m.%Y};{at:%H.%M.%S}",
    ],
)
def test_loggers_ways_of_writing_a_moment_give_one_date(read, stamp):
    log = read(rows(stamp + ";{a};{b}"))
    assert_is_the_signal(log.recording, ("ch1", "ch2"))
    assert log.samples.clock.unix_s == 1709683141


def test_a_column_named_minute_is_in_minutes(read):
    assert read("minute,MQ2,MQ3\n" + rows("{t},{a},{b}")).rate_hz == pytest.approx(1 / 60)


def test_a_row_for_each_channel_is_turned_and_two_rows_of_names_are_joined(read):
    lying = (",".join(map(str, row)) for row in (["time", *ROWS], ["MQ2", *A], ["MQ3", *B]))
    assert_is_the_signal(read("\n".join(lying)).recording)
    assert_is_the_signal(read(",MQ2,MQ3\nt,Rs,Rs\n" + rows("{t},{a},{b}")).recording, ("MQ2 Rs", "MQ3 Rs"))


def test_numbers_that_are_stuck_in_text_are_not_dropped_in_silence(read):
    assert "VOC is left out as text" in read("t,VOC,MQ3\n" + rows("{t},~{a},{b}")).problems[0]
    assert_is_the_signal(read("t/MQ2/MQ3\n" + rows("{t}/{a}/{b}"), separator="/").recording)


def test_five_slow_peaks_that_were_timed_by_hand_are_found(read):
    """The sensor is coarse, and never levels off or recovers."""
    spans_s = [(20, 50), (100, 142), (185, 213), (258, 294), (340, 373)]
    level, lines = 0.0, ["t,MQ2,MQ3"]
    for t in range(420):
        level += (any(start <= t < end for start, end in spans_s) - level) / 30
        lines.append(f"{t},{round(40 * level + t / 50)},{round(25 * level)}")
    assert read("\n".join(lines)).recording.edges_s == pytest.approx(np.ravel(spans_s), abs=5)


@pytest.mark.parametrize("form", ["{t},{a},{b}", "{t:03};{a:+.3E};{b}", '{t},"{a}",{b}', "{t}  {a}  {b}"])
def test_plain_numbers_are_the_same_whichever_parser_takes_them(read, form):
    assert_is_the_signal(read(rows(form), header=["t", "MQ2", "MQ3"]).recording)
