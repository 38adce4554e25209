import numpy as np
import pytest

from aromatwin.common.errors import UserError
from aromatwin.design.formats.entry import cas_number
from aromatwin.design.readers import read_spectra
from aromatwin.design.spectra import MZ, from_peaks
from aromatwin.design.spectrum_tables import spectrum_in
from aromatwin.recordings.read import read_table

EXPECTED = {41: 57 / 999, 43: 1}


def peaks(record):
    return pytest.approx({int(mz): y for mz, y in zip(MZ, record.spectrum, strict=True) if y})


@pytest.fixture
def read(tmp_path):
    def call(text, encoding="utf-8"):
        (path := tmp_path / "own.txt").write_bytes(text.encode(encoding))
        return read_spectra(path)

    return call


@pytest.mark.parametrize(
    "lines",
    [
        "41 57; 43 999;",
        "(41 57) (43 999)",
        "( 41  57)\n( 43 999)",
        "41:57 43:999",
        "41\t57\n43\t999",
        "41\t57\tC3H5+\n43\t999\tC2H3O+",
        '41 57 "C3H5+ 2"\n43 999 "?"',
        "41,57 43,999",
        "41,04\t57,0\n43,02\t999,0",
        "41.04 1.71e-07\n42.99 2.997e-06",
        "41 57\n\n43 999",
    ],
)
def test_msp_peaks_in_every_spelling(read, lines):
    reading = read(f"Name: x\nNum Peaks: 2\n{lines}\n")
    assert peaks(reading.records[0]) == EXPECTED
    assert not reading.warnings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_msp_as_windows_saves_it(read, encoding, end):
    text = "NAME: (±)-x\nCAS#: 121-33-5; NIST#: 7\nNum peaks: 2\n41 57\n43 999\nName: y\n50 1\n"
    first, second = read(text.replace("\n", end), encoding).records
    assert (first.name, first.cas, second.name) == ("(±)-x", "121-33-5", "y")
    assert peaks(first) == EXPECTED


def test_a_wrong_count_is_reported_and_the_listed_peaks_are_used(read):
    reading = read("Name: x\nNum Peaks: 5\n41 57\n43 999\n\nName: y\nNum Peaks: 1\n41 57\n43 999\n")
    assert [peaks(record) for record in reading.records] == [EXPECTED, EXPECTED]
    assert "line 1: x states 5 peaks and lists 2" in reading.warnings[0]


@pytest.mark.parametrize("bad", ["43 nine", "43", "43 nan", "43 -999", "-43 5", "oops 5"])
def test_one_bad_record_among_a_thousand_is_named_and_the_rest_load(read, bad):
    records = [f"Name: m{number}\nNum Peaks: 2\n41 57\n43 999\n\n" for number in range(1000)]
    records[600] = f"Name: broken\nNum Peaks: 2\n41 57\n{bad}\n\n"
    reading = read("".join(records))
    assert len(reading.records) == 999
    (warning,) = reading.warnings
    assert "own.txt, line 3001: broken is left out" in warning


def test_decimal_commas_without_a_count_are_not_guessed_at(read):
    with pytest.raises(UserError, match="line 2 .* decimal commas"):
        read("Name: x\n41,5 57,2\n")


def test_jcamp_blocks_with_comments_and_factors(read):
    reading = read(
        "##TITLE=two\n##JCAMP-DX=5.00\n##DATA TYPE=LINK\n##BLOCKS=3\n"
        "##TITLE=a $$ first\n##DATA TYPE=MASS SPECTRUM\n##CAS REGISTRY NO=64-17-5\n##NPOINTS=2\n"
        "##PEAK TABLE=(XY..XY)\n$$ 99,99\n41,57 43,999 $$ the base peak\n##END=\n"
        "##TITLE=b\n##XFACTOR=0.1\n##XYDATA=(XY..XY)\n410, 57; 430, 999\n##END=\n"
        "##TITLE=c\n##DATA TYPE=INFRARED SPECTRUM\n##PEAK TABLE=(XY..XY)\n100,1\n##END=\n##END=\n"
    )
    assert [(one.name, one.cas, peaks(one)) for one in reading.records] == [
        ("a", "64-17-5", EXPECTED),
        ("b", "", EXPECTED),
    ]
    assert len(reading.warnings) == 1
    assert "INFRARED" in reading.warnings[0]


def test_jcamp_profile_data_is_refused(read):
    with pytest.raises(UserError, match="export a peak table"):
        read("##TITLE=a\n##XYDATA=(X++(Y..Y))\n41 57 0 999\n##END=\n")


def test_massbank_sums_a_repeated_mass_and_skips_annotations(read):
    (record,) = read(
        "ACCESSION: X\nCH$NAME: a\nCH$LINK: INCHIKEY LFQSCWFLJHTTHZ-UHFFFAOYSA-N\n"
        "PK$ANNOTATION: m/z tentative_formula\n  55 77 C4H7+\nPK$NUM_PEAK: 3\n"
        "PK$PEAK: m/z int. rel.int.\n  41 5.7 57\n  43 90 900\n  43 9.9 99\n//\n"
    ).records
    assert peaks(record) == EXPECTED
    assert record.inchikey == "LFQSCWFLJHTTHZ-UHFFFAOYSA-N"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_gets_one_message(read, encoding, caplog):
    with pytest.raises(UserError, match="is empty"):
        read("", encoding)
    assert not caplog.records


def test_a_table_is_none_of_the_formats(read):
    assert read("m/z,intensity\n41,57\n") is None


def test_peaks_off_the_axis_do_not_set_the_scale():
    assert np.array_equal(from_peaks([18, 43, 1e30], [999, 10, 999]), MZ == 43)
    with pytest.raises(UserError, match="no peak between"):
        from_peaks([18], [1])


@pytest.mark.parametrize(
    ("text", "cas"), [("7732-18-5", "7732-18-5"), ("000064175", "64-17-5"), ("109-19-0", ""), ("x", "")]
)
def test_cas_numbers_need_their_check_digit(text, cas):
    assert cas_number(text) == cas


MSP = "Name: x\n{}\nNum Peaks: 2\n41 57\n43 999\n"
MGF = "BEGIN IONS\nTITLE=x\n{}\n41 57\n43 999 1+\nEND IONS\n"
JCAMP = "##TITLE=x\n{}\n##PEAK TABLE=(XY..XY)\n41,57 43,999\n##END=\n"
MASSBANK = "ACCESSION: X\nCH$NAME: x\n{}\nPK$PEAK: m/z int. rel.int.\n  41 57 57\n  43 999 999\n//\n"
MASSHUNTER = '#"{}"\n#Point,X(Thompsons),Y(Counts)\n0,41.1,57\n1,43.1,999\n'


@pytest.mark.parametrize(
    "text",
    [
        MSP.format("") + "\x1a",
        MSP.format("Instrument_type: GC-EI-TOF\nIon_mode: P\nSpectrum_type: MS1\nPrecursor_type: [M]+*"),
        MSP.format("Ionization: EI/CI source, EI\nComments: thermal desorption of an LC fraction"),
        JCAMP.format("##.IONIZATION MODE=EI+") + "\x1a\x1a",
        MASSBANK.format("RECORD_TITLE: x; EI-B; MS\nAC$MASS_SPECTROMETRY: ION_MODE POSITIVE"),
        MGF.format("PEPMASS=N/A\nCHARGE=\nRTINSECONDS=61\n# picked by hand"),
        "COM=a run\nCHARGE=1+\n" + MGF.format("MSLEVEL=2\nSOURCE_INSTRUMENT=GC-EI-Q").lower(),
        MASSHUNTER.format("+EI Scan (rt: 5.1 min) lc-grade.D"),
        "#Point;;X(Thompsons);Y(Counts);Note\n0;;41,1;57.000;odd\n1;;43,1;999.000;\n",
        "#a;;\n#Point;X(Thompsons);Y(Counts)\n0;41,1;57\n1;43,1;999\n;;\n",
        '#"a"\n#Point\tX(Thompsons)\tY(Counts)\n0\t40.9\t27\n1\t41.2\t30\n2\t42.0\t0\n3\t43\t999\n',
        "NAME: |SC9|CN1|MP1-MODN:43(%90.1)|RT1.50|OR1\nRE\n60 240 180 30\nNUM PEAKS: 2\n(43,999 )(41,57 B0.4)\n",
    ],
)
def test_the_same_spectrum_in_every_format(read, text):
    reading = read(text)
    assert [peaks(record) for record in reading.records] == [EXPECTED]
    assert not reading.warnings


@pytest.mark.parametrize(
    ("form", "said"),
    [
        (MSP, "Instrument_type: LC-ESI-QTOF"),
        (MSP, "IONIZATION: Chemical ionization"),
        (MSP, "Ion_mode: N"),
        (MSP, "Precursor_type: [M+H]+"),
        (MSP, "Spectrum_type: MS2"),
        (MSP, "Synon: $:10 APCI"),
        (MSP, 'Comments: "SMILES=CCO" "ionization=ESI"'),
        (JCAMP, "##.IONIZATION MODE=CI+"),
        (JCAMP, "##.IONIZATION MODE=EI-"),
        (MASSBANK, "AC$INSTRUMENT_TYPE: FAB-B"),
        (MASSBANK, "RECORD_TITLE: x; GC-FI-TOF; MS"),
        (MASSBANK, "AC$INSTRUMENT_TYPE: GC-EI-QQ\nAC$MASS_SPECTROMETRY: MS_TYPE MS2"),
        (MGF, "SOURCE_INSTRUMENT=DI-ESI-Orbitrap"),
        (MGF, "IONMODE=Negative"),
        (MGF, "CHARGE=2+"),
        (MGF, "MSLEVEL=2"),
        (MASSHUNTER, "+ESI Scan (0.157 min) Frag=106.0V"),
        (MASSHUNTER, "+CI Scan (rt: 5.1 min)"),
        (MASSHUNTER, "+EI SIM (rt: 5.1 min)"),
    ],
)
def test_what_says_that_it_is_not_electron_ionisation_is_refused(read, form, said):
    with pytest.raises(UserError, match="not a full scan with electron ionisation"):
        read(form.format(said))


def test_a_spectrum_off_the_axis_is_refused_and_one_partly_off_is_named(read):
    with pytest.raises(UserError, match="90% of its ion current lies outside m/z 26 to 262.* above"):
        read("Name: x\n43 100\n331 900\n")
    assert "30% of its ion current above m/z 262" in read("Name: x\n43 700\n331 300\n").warnings[0]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("m/z,intensity\n43,100\n331,900\n", "90% of its ion current"),
        ("FTMS + p ESI Full ms [50.00-500.00]\nMass\tIntensity\n88\t200\n116\t999\n", "electron ionisation"),
    ],
)
def test_a_table_of_peaks_is_refused_for_the_same_reasons(tmp_path, text, reason):
    (path := tmp_path / "own.txt").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=reason):
        spectrum_in(read_table(path, several_columns=True))


def test_amdis_components_are_named_by_time_and_only_its_first_model_counts(read):
    component = "NAME: |SC{}|CN1|RT{}|OR{}\nRE\n5 9 5\nNUM PEAKS: 1\n({},999 )\n\n"
    rows = [(9, "1.5", 2, 50), (9, "1.5", 1, 60), (30, "2.25", 1, 70)]
    records = read("".join(component.format(*row) for row in rows)).records
    assert [(one.name, peaks(one)) for one in records] == [("1.5 min", {60: 1}), ("2.25 min", {70: 1})]


@pytest.mark.parametrize("bad", [MGF.format("41,5 20"), MGF.format("77"), "BEGIN IONS\nTITLE=x\n41 57\n"])
def test_a_bad_mgf_record_spares_the_rest(read, bad):
    reading = read(MGF.format("") + bad + MGF.format("SMILES=CC=O"))
    assert [record.smiles for record in reading.records] == ["", "CC=O"]
    assert "line 7" in reading.warnings[0]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("#TIC\n#Point,X(Minutes),Y(Counts)\n0,30.1,5\n", "columns are .*Minutes"),
        ("#Point,X(Thompsons),Y(Counts)\n0,41,1,57\n", "line 2"),
        ('<?xml version="1.0"?>\n<mzXML xmlns="x">', "mzXML.* convert it to mzML"),
    ],
)
def test_a_near_miss_is_named(read, text, reason):
    with pytest.raises(UserError, match=reason):
        read(text)


def test_a_spectrum_taken_at_low_energy_is_named(read):
    assert (
        "taken at 20 eV" in read(MASSBANK.format("AC$MASS_SPECTROMETRY: IONIZATION_ENERGY 20 eV")).warnings[0]
    )
    assert not read(MASSBANK.format("AC$MASS_SPECTROMETRY: IONIZATION_ENERGY 70 eV")).warnings


def test_a_spreadsheet_s_error_in_masshunter_s_row_number_loses_no_peak(tmp_path):
    path = tmp_path / "scan.csv"
    path.write_text("#a scan\n#Point,X(Thompsons),Y(Counts)\n#REF!,41,500\n1,43,1000\n")
    assert read_spectra(path).records[0].spectrum.sum() == 1.5
