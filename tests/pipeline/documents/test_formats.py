import docx
import pytest
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from fpdf import FPDF
from PIL import Image

from packhouse.errors import DataError
from packhouse.pipeline.documents import collect
from packhouse.pipeline.documents.formats import ocr
from tests.pipeline.documents.stages import folder, read, saved


def test_html_keeps_the_content_and_not_the_site(tmp_path):
    page = """<html><head><title>Returns | Shop</title><style>p {}</style></head><body>
        <nav><a href="/">Home</a></nav><h1>Returns</h1><script>track()</script><!-- draft -->
        <h2>Window<a href="#w">¶</a></h2><p>Ask a_b@example.com &amp; quote RMA_1.</p><p hidden>Old.</p>
        <p># of boxes: 2</p><h2>Fees</h2><table><tr><td>Zone</td><td>Fee</td></tr><tr><td>EU</td><td>5</td></tr></table>
        <footer>© Shop</footer></body></html>"""
    assert read(tmp_path, "a.html", page, "mask: [email]") == (
        "Returns",
        [
            (["Window"], "Ask *** & quote RMA_1.\n\n\\# of boxes: 2"),
            (["Fees"], "| Zone | Fee |\n| --- | --- |\n| EU | 5 |"),
        ],
    )


FOLDED = '<h2><button aria-controls="a">Q</button></h2><div id="a" hidden>Yes.<i hidden><b hidden>Old.</b></i></div>'
FOOTERS = '<section id="footer"><h2>Footer</h2><p>It holds the VAT number.</section><div id="footer">© Acme</div>'
GROUPED = """<table><thead><tr><th rowspan=2>Zone<th>Fee</thead>
    <tbody><tr><td rowspan=0>EU<td>5<tr><td>6</tbody><tbody><tr><td>UK<td>7</table>"""


@pytest.mark.parametrize(
    ("page", "headings", "text"),
    [
        (FOLDED, ["Q"], "Yes."),
        (FOOTERS, ["Footer"], "It holds the VAT number."),
        (GROUPED, [], "| Zone | Fee |\n| --- | --- |\n| EU | 5 |\n| EU | 6 |\n| UK | 7 |"),
    ],
)
def test_html_gives_what_a_visitor_can_read(tmp_path, page, headings, text):
    assert read(tmp_path, "a.html", page)[1] == [(headings, text)]


def test_word_keeps_headings_tables_and_accepted_changes(tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.add_heading("Returns", 0)
    document.add_heading("Window", 1)
    paragraph = document.add_paragraph("Return within ")._p
    paragraph.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>14 days.</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>30 days.</w:t></w:r></w:ins>"))
    document.add_heading("Fees", 2)
    cells = document.add_table(2, 2)._cells
    for cell, text in zip(cells, ["Zone", "Fee", "EU|UK", "5"], strict=True):
        cell.text = text
    assert read(tmp_path, "a.docx", saved(document)) == (
        "Returns",
        [
            (["Window"], "Return within 30 days."),
            (["Window", "Fees"], "| Zone | Fee |\n| --- | --- |\n| EU\\|UK | 5 |"),
        ],
    )


def test_a_footnote_stays_beside_its_sentence(tmp_path):
    document, w = docx.Document(), nsdecls("w")
    note = '<w:footnote w:id="2"><w:p><w:r><w:t>Not food.</w:t></w:r></w:p></w:footnote>'
    notes = f"<w:footnotes {w}>{note}</w:footnotes>"
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, notes.encode(), document.part.package)
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    document.add_paragraph("Return anything.")._p.append(parse_xml(f'<w:r {w}><w:footnoteReference w:id="2"/></w:r>'))
    assert read(tmp_path, "a.docx", saved(document)) == ("a", [([], "Return anything. [Not food.]")])


@pytest.mark.parametrize(
    ("form", "label", "expected"),
    [
        ("chineseCounting", "第%1条", ["第九条", "第十条", "第十一条"]),
        ("upperRoman", "Article %1", ["Article IX", "Article X", "Article XI"]),
        ("decimal", "2.%1", ["2.9", "2.10", "2.11"]),
    ],
)
def test_words_automatic_numbers_label_the_clauses(tmp_path, form, label, expected):
    document, w = docx.Document(), nsdecls("w")
    level = f'<w:lvl w:ilvl="0"><w:start w:val="9"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{label}"/></w:lvl>'
    numbering = document.part.numbering_part.element
    numbering.insert(0, parse_xml(f'<w:abstractNum {w} w:abstractNumId="90">{level}</w:abstractNum>'))
    numbering.append(parse_xml(f'<w:num {w} w:numId="90"><w:abstractNumId w:val="90"/></w:num>'))
    for _ in expected:
        settings = document.add_paragraph("Pay on time.")._p.get_or_add_pPr()
        settings.append(parse_xml(f'<w:numPr {w}><w:numId w:val="90"/></w:numPr>'))
    assert read(tmp_path, "a.docx", saved(document))[1] == [([name], f"{name} Pay on time.") for name in expected]


class Letterhead(FPDF):
    def header(self):
        self.say("Acme Ltd, internal", 9)

    def footer(self):
        self.set_y(-15)
        self.say(f"Page {self.page_no()}", 9)

    def say(self, text, size=11):
        self.set_font("helvetica", size=size)
        self.multi_cell(0, size / 2, text, align="L", new_x="LMARGIN", new_y="NEXT")
        self.ln(3)


def test_a_pdf_loses_its_headers_and_joins_a_paragraph_across_pages(tmp_path):
    long = " ".join(f"Parcel {number} goes out by the first van of the day." for number in range(20))
    pdf = Letterhead()
    pdf.add_page()
    for text, size in [("Shipping terms", 22), ("Dispatch", 15)]:
        pdf.say(text, size)
    pdf.set_y(250)
    for text, size in [(long, 11), ("Claims", 15), ("2.1 Claim within 7 days.", 11), ("2.2 Keep the box.", 11)]:
        pdf.say(text, size)
    assert pdf.page_no() == 2
    assert read(tmp_path, "a.pdf", bytes(pdf.output())) == (
        "Shipping terms",
        [
            (["Dispatch"], long),
            (["Claims", "2.1"], "2.1 Claim within 7 days."),
            (["Claims", "2.2"], "2.2 Keep the box."),
        ],
    )


def test_scans_are_reported_by_name_and_page(tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    files = {}
    for name, text in (("scan.pdf", ""), ("mixed.pdf", "Signed copy follows.")):
        pdf = FPDF()
        pdf.add_page()
        pdf.set_font("helvetica")
        pdf.write(text=text)
        pdf.add_page()
        pdf.image(Image.new("L", (9, 9)))
        files[name] = bytes(pdf.output())
    result = collect(folder(tmp_path, files), {})
    assert result.counts == {"c": 1}
    assert "mixed.pdf: no readable text on page 2" in result.warnings[0]
    assert result.warnings[1].endswith("scan.pdf")


def test_a_pdf_with_a_password_is_named(tmp_path):
    pdf = FPDF()
    pdf.set_encryption("owner", "user")
    pdf.add_page()
    with pytest.raises(DataError, match=r"a\.pdf: .*password"):
        collect(folder(tmp_path, {"a.pdf": bytes(pdf.output())}), {})


def test_a_cell_that_spans_rows_holds_for_each_and_shifts_no_column(tmp_path):
    expected = "| Zone | City | Fee |\n| --- | --- | --- |\n| EU | Rome | 5 |\n| EU | Bonn | 5 |\n| UK | York | 7 |"
    page = """<table><tr><th>Zone<th>City<th>Fee<tr><td rowspan=2>EU<td>Rome<td rowspan="2">5<tr><td>Bonn
        <tr><td>UK<td>York<td rowspan=9>7</table>"""
    document = docx.Document()
    table = document.add_table(4, 3)
    for cell, text in zip(table._cells, "Zone,City,Fee,EU,Rome,5,,Bonn,,UK,York,7".split(","), strict=True):  # noqa: SIM905
        cell.text = text
    for column in (0, 2):
        table.cell(1, column).merge(table.cell(2, column))
    assert read(tmp_path / "web", "a.html", page)[1] == [([], expected)]
    assert read(tmp_path / "word", "a.docx", saved(document))[1] == [([], expected)]
