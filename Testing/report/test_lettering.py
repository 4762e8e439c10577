"""Names in every script. The fonts are the system's: Testing/run.py installs DejaVu Sans and Loma."""

import unicodedata

import pytest
from pypdf import PdfReader
from reportlab.pdfbase import pdfmetrics

from tracersep.report import fonts, page
from tracersep.report.charts import Chart, Series
from tracersep.report.lettering import paragraph, runs
from tracersep.source import Patient, Source


def drawn(line):
    return "".join(run.letters for run in runs(line))


def forms(line):
    names = (unicodedata.name(letter) for letter in drawn(line))
    return [name.removeprefix("ARABIC ").removeprefix("LETTER ").removesuffix(" FORM") for name in names]


def written(path, name):
    """Return the page of a report that has the name in its heading and in a chart's legend."""
    chart = Chart([Series([0, 1], [0, 1], (0, 0, 1), name)], 300, 80)
    page.write_report(path, "Report", [chart], source=Source(patient=Patient(name=name)), method="")
    return PdfReader(path).pages[0]


@pytest.fixture
def no_system_fonts(monkeypatch):
    monkeypatch.setattr(fonts, "FONT_FOLDERS", ())


@pytest.mark.parametrize("name", ["Ștefănescu", "Nguyễn Hường", "Παπαδόπουλος", "Їжакевич Ґалина", "สมศักดิ์"])
def test_every_letter_is_drawn_from_a_font_that_the_pdf_carries(tmp_path, name):
    sheet = written(tmp_path / "a.pdf", name)
    assert "".join(sheet.extract_text().split()).count(name.replace(" ", "")) == 2
    assert any(
        "/FontFile2" in font.get("/FontDescriptor", {}) for font in map(dict_of, sheet["/Resources"]["/Font"].values())
    )


def dict_of(reference):
    return {key: value.get_object() for key, value in reference.get_object().items()}


@pytest.mark.parametrize(
    ("line", "from_the_left"),
    [
        ("Patient: דוד לוי, ID: 12", "Patient: יול דוד, ID: 12"),
        ("קורא 12.5 (א) Smith", "(א) 12.5 ארוק Smith"),
        ("Dice (דוד) לוי", "Dice (דוד) יול"),
    ],
)
def test_hebrew_reads_from_the_right_and_numbers_from_the_left(line, from_the_left):
    assert drawn(line) == from_the_left


def test_arabic_letters_join():
    assert forms("محمد") == ["DAL FINAL", "MEEM MEDIAL", "HAH MEDIAL", "MEEM INITIAL"]
    assert forms("سلام") == ["MEEM", "LIGATURE LAM WITH ALEF FINAL", "SEEN INITIAL"]
    assert forms("گل\N{ZERO WIDTH NON-JOINER}بو") == ["WAW FINAL", "BEH INITIAL", "LAM FINAL", "GAF INITIAL"]
    assert forms("ع\N{ARABIC DAMMA}مر") == ["REH FINAL", "MEEM MEDIAL", "DAMMA", "AIN INITIAL"]


def test_a_wrapped_name_starts_on_its_first_line():
    text = paragraph("אברהם יצחקי", page.BODY)
    text.wrap(30, 100)
    assert ["".join(word.text for word in line.words) for line in text.paragraph.blPara.lines] == ["םהרבא", "יקחצי"]


def test_a_thai_tone_mark_stands_clear_of_its_vowel():
    (tone,) = (run for run in runs("ที่") if "\u0e48" in run.letters)
    assert fonts.vertical_extent("\u0e48", tone.font)[0] + tone.rise > fonts.vertical_extent("\u0e35", tone.font)[1]


@pytest.mark.parametrize("name", ["राम", "ئاڵا", "\ue000"])
def test_what_would_be_drawn_wrongly_is_given_by_number(name):
    assert drawn(name) == f"[cannot draw {' '.join(f'U+{ord(letter):04X}' for letter in name)}]"


@pytest.mark.usefixtures("no_system_fonts")
def test_without_system_fonts_the_report_says_what_it_cannot_draw(tmp_path):
    text = written(tmp_path / "a.pdf", "Nguyễn דן").extract_text()
    assert text.count("Nguy[cannot draw U+1EC5]n [cannot draw U+05D3 U+05DF]") == 2


@pytest.mark.usefixtures("no_system_fonts")
@pytest.mark.parametrize("name", ["王小明", "髙﨑たろう", "김민준", "Dvořák", "Łukaşğūņ", "τ ≥ 2"])
def test_viewers_own_fonts_serve_where_the_system_has_none(name):
    assert drawn(name) == name
    for run in runs(name):
        assert not isinstance(pdfmetrics.getFont(run.font or "Helvetica"), fonts.TTFont)
