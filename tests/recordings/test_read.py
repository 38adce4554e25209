import gzip
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aromatwin.common.errors import UserError
from aromatwin.recordings import read, workbook
from aromatwin.recordings.read import read_log, read_table

CLEAN = "Cycle,water (µL),bath (°C),note\n0,800,25.5,first\n1,1200.5,-2.125,\n2,1500,24,ok\n"
SEMICOLONS = CLEAN.replace(",", ";")
SAVED = {
    "clean": CLEAN.encode(),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "bare CR": CLEAN.replace("\n", "\r").encode(),
    "cp1252": CLEAN.encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": SEMICOLONS.replace(".", ",").encode("cp1252"),
    "quoted decimal commas": SEMICOLONS.replace(".", ",")
    .replace(";", '","')
    .replace("\n", '"\n"')
    .join('""')[:-2]
    .encode(),
    "capitals and spaces": CLEAN.upper().replace(",", " , ").encode(),
    "title": f"Blends, second week\n\n{CLEAN}".encode(),
    "export details": f"Operator;Kim;;\nRate;20;;\n;;;\n{SEMICOLONS}".encode(),
    "groups above the names": f"Step,Liquid,Room,Other\n{CLEAN}".encode(),
    "row of units": CLEAN.replace(" (µL)", "")
    .replace(" (°C)", "")
    .replace("note", "note\n,µL,[°C],")
    .encode(),
    "row of no units": CLEAN.replace("note", "note\n-,-,-,").encode(),
    "units in cells": CLEAN.replace("800", "800 uL").encode(),
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,,\n \n").encode(),
    "sep line": f"sep=;\n{SEMICOLONS}".encode(),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"').encode(),
    "spaced thousands": SEMICOLONS.replace(".", ",").replace("1200", "1\u202f200").encode(),
    "typographic": CLEAN.replace("-", "−").replace("800", "８００").encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def assert_is_the_clean_table(table):
    assert len(table.names) == 4
    assert table.numbers(table.find("cycle")).tolist() == [0, 1, 2]
    assert table.numbers("Water").tolist() == [800, 1200.5, 1500]
    assert table.numbers("bath").tolist() == [25.5, -2.125, 24]
    assert [text.lower() for text in table.texts("note")] == ["first", "", "ok"]


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(saved, way):
    assert_is_the_clean_table(read_table(saved(SAVED[way])))


def test_a_workbook_gives_its_one_table_and_refuses_to_pick_among_two(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["These are notes"])
    sheet = book.create_sheet("Blends")
    header = CLEAN.splitlines()[0].split(",")
    for row in (
        ["Title"],
        [],
        header,
        [0, 800, 25.5, "first"],
        [1, "1200,5", -2.125],
        [],
        [2, 1500, 24, "ok"],
    ):
        sheet.append([None, *row])
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx")
    assert_is_the_clean_table(table)
    assert list(table.lines) == [4, 5, 7]

    book.copy_worksheet(sheet)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(UserError, match="sheets Blends, Blends Copy"):
        read_table(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n\n0,5,3\n", "line 4: 3 cells, where the table has 2 columns"),
        ('a,b\n0.5,1\n"1,234",2\n', "line 3, column a: '1,234' may mean 1.234 or 1234"),
        ("a;b\n0,5;1\n1.234;2\n", "line 3, column a: '1.234' may mean 1.234 or 1234"),
        ("a,b\n#DIV/0!,2\n1,2\n", "line 2, column a: '#DIV/0!' is not a number"),
        ("a,b\n,2\n1,2\n3,4\n", "line 2, column a: the cell is empty"),
        ("a,b\nn/a,n/a\n1,2\n3,4\n", "line 2, column a: the cell holds 'n/a'"),
        ("a,b\n1,2\n3,4\nend of data\n", "line 4, column a: 'end of data' is not a number"),
        ("a (mL),b\n1,2\n300 µL,4\n", "line 3, column a .mL.: '300 µL' has a unit"),
        ('a,b,c\n1,2,"open\n3,4,x\n5,6,y\n', "line 2: a quotation mark is never closed"),
        ("a,A\n1,2\n", "2 columns are named a"),
        ("x,y\n1,2\n", "no column is named a. Its columns are x, y"),
        ("0,5\n0,6\n0,7\n", "two columns, or one with decimal commas"),
        ("a,b\n1,2\n9.9E37,2\n", "line 3, column a: the cell holds '9.9E37'"),
        ("a" * 501 + ",b\n1,2\n", "over 500 characters"),
        ("a,b\n", "a header and no rows"),
        ("", "is empty"),
        ("\ufeff\n\n", "is empty"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "an old Excel workbook .* save it as .xlsx"),
        (b"TDSm" + bytes(500), "a LabVIEW TDMS file"),
        (b"MATLAB 5.0 MAT-file" + bytes(500), "a MATLAB file"),
        ("<?xml version='1.0'?>", "XML"),
        ('{"a": [1, 2]}', "is JSON"),
        (bytes(500), "neither text nor an .xlsx"),
        ("a;b\n800;1\n1.020;2\n", "line 3, column a: '1.020' may mean 1.02 or 1020"),
        (b"PK\x03\x04 cut short", "not a whole .xlsx"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        ("x," * 6000 + "\n1\n", "over 5,000 columns"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_doubtful_or_broken_table_is_refused_with_its_place(saved, content, message):
    with pytest.raises(UserError, match=f"table.csv.*{message}"):
        table = read_table(saved(content))
        table.numbers(table.require("a"))


def test_size_limits_hold_for_what_a_file_unpacks_to(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(read, "MAX_TABLE_BYTES", 10**6)
    with pytest.raises(UserError, match="over 1 MB"):
        read_table(saved(gzip.compress(b"1,2\n" * 300_000)))
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", bytes(2_000_000))
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 10**6)
    with pytest.raises(UserError, match="or 1 MB"):
        read_table(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("1.5 2.5\n  3.5   4.5\n", ("column 1", "column 2"), 2),
        ("0,5;0,3\n0,6;0,2\n", ("column 1", "column 2"), 2),
        ("2025-01-31 10:00:00,1.5\n2025-01-31 10:00:01,2.5\n", ("column 1", "column 2"), 2),
        ("# time ch1\n0.0 1.5\n0.1 2.5\n", ("time", "ch1"), 2),
        ("name,41,43\napple,1,2\npear,3,4\n", ("name", "41", "43"), 2),
        ("name\nethyl acetate\n1,8-cineole\nlinalool\n", ("name",), 3),
        ("name,share\napple,1\n", ("name", "share"), 1),
        ('name,note\napple,"two\nlines"\npear,x\n', ("name", "note"), 2),
    ],
)
def test_the_header_is_told_from_the_rows(saved, content, names, rows):
    table = read_table(saved(content))
    assert (table.names, len(table)) == (names, rows)


def test_bare_pairs_are_two_columns_where_the_caller_knows_it(saved):
    assert read_table(saved("41,57\n43,999\n"), several_columns=True).numbers(1).tolist() == [57, 999]


def test_a_frame_keeps_lines_numbers_and_text(saved):
    frame = read_table(saved("name;CAS;share\n\nethanol;64-17-5;0,5\nwater;7732-18-5;n/a\n")).frame()
    assert frame.index.tolist() == [3, 4]
    assert frame["CAS"].tolist() == ["64-17-5", "7732-18-5"]
    np.testing.assert_array_equal(frame["share"], [0.5, np.nan])


@given(
    rows=st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 3), min_size=1, max_size=12),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "|.", " ."]),
)
def test_any_numbers_come_back_as_written(tmp_path_factory, rows, style):
    separator, mark = style
    lines = ["a b c", *(" ".join(map(repr, row)) for row in rows)]
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    path.write_text("\n".join(lines).replace(".", mark).replace(" ", separator), encoding="utf-8")
    table = read_table(path)
    assert list(zip(*(table.numbers(name) for name in "abc"), strict=True)) == rows


LONG = "Log of Monday\n\ntime,µ1,ch2\n" + "".join(
    f"{row / 20},{row % 7 + 0.25},{-row}\n" for row in range(900)
)


@pytest.mark.parametrize(
    "content",
    [
        LONG.encode(),
        LONG.replace("\n", "\r").encode("cp1252"),
        LONG.replace("\n", ",\r\n\r\n").encode("utf-8-sig"),
        LONG.replace(",", "\t").encode("utf-16"),
        LONG.replace(",", ";").replace(".", ",").encode(),
        LONG.replace(",", "  ").encode(),
        LONG.replace(",-800\n", ",−800\n  \n").replace(",-850\n", ",\n").encode(),
        LONG.replace(",0\n", "\n").replace(",-8\n", ",-8,,\n").encode(),
    ],
    ids=range(8),
)
def test_a_long_log_reads_the_same_in_bulk(saved, monkeypatch, content):
    monkeypatch.setattr(read, "BULK_BYTES", 4000)
    bulk, plain = read_log(saved(content)), read_table(saved(content))
    assert isinstance(bulk.columns[1], np.ndarray)
    assert bulk.names == plain.names == ("time", "µ1", "ch2")
    assert list(bulk.lines) == list(plain.lines)
    for name in plain.names:
        np.testing.assert_allclose(bulk.numbers(name, gaps=True), plain.numbers(name, gaps=True), rtol=1e-14)


def test_a_byte_order_mark_does_not_spoil_the_first_number_of_a_long_log(saved, monkeypatch):
    monkeypatch.setattr(read, "BULK_BYTES", 4000)
    log = read_log(saved(LONG.split("ch2\n")[1].encode("utf-8-sig")))
    assert log.numbers(0).tolist() == [row / 20 for row in range(900)]


@pytest.mark.parametrize("bulk_bytes", [4000, 10**6])
def test_a_fault_deep_in_a_long_log_names_its_line(saved, monkeypatch, bulk_bytes):
    monkeypatch.setattr(read, "BULK_BYTES", bulk_bytes)
    with pytest.raises(UserError, match="line 804, column ch2: 'oops'"):
        read_log(saved(LONG.replace(",-800\n", ",oops\n"))).numbers("ch2")
    table = read_log(saved(LONG.replace(",-800\n", ",8,8\n")))
    assert table.skipped == ((1, "title"), (804, "damaged"))
    assert table.lines[int(np.nanargmin(table.numbers("ch2", gaps=True)))] == 903


def test_shift_jis_is_read_when_named_and_a_wrong_name_is_refused(saved):
    path = saved("水,みりん\n1,2\n".encode("shift-jis"))
    assert read_table(path, encoding="shift-jis").names == ("水", "みりん")
    with pytest.raises(UserError, match="is not utf-8 text"):
        read_table(path, encoding="utf-8")


def test_a_zip_archive_of_logs_is_refused_by_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("monday.csv", CLEAN)
    with pytest.raises(UserError, match=r"zip archive.*Unpack"):
        read_table(tmp_path / "logs.zip")
