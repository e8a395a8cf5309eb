"""A PDF gives what its pages show, in the order in which a person reads it."""

import io
import textwrap

import pypdfium2 as pdfium
import pytest
from fpdf import FPDF

from packhouse.pipeline.documents import collect
from packhouse.pipeline.documents.formats import ocr
from tests.pipeline.documents.stages import collected, folder, read

PLANS = [["Cover", "Lite", "Full"], ["Theft", "", "Yes"], ["Flood", "Yes", ""], ["Limit", "900", "12,000"]]
PLANS_TABLE = (
    "| Cover | Lite | Full |\n| --- | --- | --- |\n| Theft |  | Yes |\n| Flood | Yes |  |\n| Limit | 900 | 12,000 |"
)


def new_pdf():
    pdf = FPDF()
    pdf.set_font("helvetica", size=11)
    pdf.add_page()
    pdf.set_y(60)
    return pdf


def text_of(root, pdf):
    return collected(folder(root, {"a.pdf": pdf if isinstance(pdf, bytes) else bytes(pdf.output())}))[0]["text"]


def warnings(root):
    return collect(folder(root, {}), {}).warnings


def add_table(pdf, rows, **style):
    with pdf.table(rows, **style):
        pass


def test_raised_lowered_and_struck_letters(tmp_path):
    pdf = new_pdf()
    pdf.write_html(
        "<p>Pay $75<sup>3</sup> for 2<sup>10</sup> t of CO<sub>2</sub>, <s>never</s> <u>due</u> in <s>8</s>9 days.</p>"
    )
    pdf.text(10, 100, "Gone.")
    pdf.add_text_markup_annotation("StrikeOut", "", [y * pdf.k for y in (10, 200.5, 21, 200.5, 10, 196.5, 21, 196.5)])
    assert text_of(tmp_path, pdf) == "Pay $75³ for 2¹⁰ t of CO₂, due in 9 days."


@pytest.mark.parametrize("borders", ["ALL", "NONE", "HORIZONTAL_LINES"])
@pytest.mark.parametrize("align", ["LEFT", ("LEFT", "RIGHT", "RIGHT"), "CENTER"])
def test_a_table_keeps_its_empty_cells(tmp_path, borders, align):
    pdf = new_pdf()
    pdf.multi_cell(0, text="These are the plans that we offer.\n\n", new_x="LMARGIN")
    add_table(pdf, PLANS, borders_layout=borders, text_align=align)
    pdf.multi_cell(0, text="\n\nAsk us for a quote.")
    assert text_of(tmp_path, pdf) == f"These are the plans that we offer.\n\n{PLANS_TABLE}\n\nAsk us for a quote."


def test_a_table_on_a_turned_page(tmp_path):
    pdf = FPDF()
    pdf.set_font("helvetica", size=11)
    pdf.add_page()
    with pdf.rotation(90, 105, 148):
        pdf.set_y(120)
        add_table(pdf, PLANS)
    document = pdfium.PdfDocument(bytes(pdf.output()))
    document[0].set_rotation(90)
    document.save(file := io.BytesIO())
    assert text_of(tmp_path, file.getvalue()) == PLANS_TABLE


@pytest.mark.parametrize("repeat_headings", [0, 1])
def test_a_table_over_several_pages_has_its_header_in_every_window(tmp_path, repeat_headings):
    pdf, rows = new_pdf(), [[f"Depot {number}", f"{number}.25", "Yes" * (number % 2)] for number in range(120)]
    add_table(pdf, [["Place", "Rate", "Cold"], *rows], repeat_headings=repeat_headings)
    texts = [text for _, text in read(tmp_path, "a.pdf", bytes(pdf.output()))[1]]
    assert len(texts) > 1
    assert all(text.startswith("| Place | Rate | Cold |\n| ---") and text.count("Place") == 1 for text in texts)
    assert all(f"| {' | '.join(row)} |" in "".join(texts) for row in rows)


@pytest.mark.parametrize("stored_by_row", [False, True])
@pytest.mark.parametrize("times", [1, 6])
def test_columns_are_read_in_turn(tmp_path, stored_by_row, times):
    left = " ".join(["Visitors sign in at the front desk and wear a badge while on site."] * times)
    right = " ".join(["Drivers wait in the yard until a member of staff calls them in."] * times)
    pdf = new_pdf()
    lines = [
        (60 + 5 * n, x, line)
        for x, text in ((12, left), (110, right))
        for n, line in enumerate(textwrap.wrap(text, 45))
    ]
    for y, x, line in sorted(lines) if stored_by_row else lines:
        pdf.text(x, y, line)
    assert text_of(tmp_path, pdf).split() == f"{left} {right}".split()


def test_numbers_that_hang_in_the_margin_make_clauses_and_no_table(tmp_path):
    pdf, clauses = new_pdf(), {f"4.{n}": f"The buyer pays part {n} on time." for n in range(1, 6)}
    for at, (number, text) in enumerate(clauses.items()):
        pdf.text(12, 60 + 7 * at, number)
        pdf.text(32, 60 + 7 * at, text)
    assert read(tmp_path, "a.pdf", bytes(pdf.output()))[1] == [([n], f"{n} {text}") for n, text in clauses.items()]


def test_a_word_broken_at_the_end_of_a_line_is_joined_and_a_compound_is_not(tmp_path):
    pdf = new_pdf()
    for at, line in enumerate(
        ["A co-op gives reim-", "bursement of non-", "urgent costs to a co-", "op within 10-", "14 days."]
    ):
        pdf.text(12, 60 + 5 * at, line)
    assert text_of(tmp_path, pdf) == "A co-op gives reimbursement of non-urgent costs to a co-op within 10-14 days."


@pytest.mark.parametrize("angle", [0, 40])
def test_a_watermark_is_left_out_and_reported(tmp_path, angle):
    pdf = new_pdf()
    pdf.text(12, 60, "Report any damage to the driver before")
    with pdf.rotation(angle, 60, 150), pdf.local_context(text_color=210, font_size_pt=60):
        pdf.text(60, 150, "SAMPLE")
    pdf.text(12, 65, "you sign for the goods.")
    assert text_of(tmp_path, pdf) == "Report any damage to the driver before you sign for the goods."
    assert "a watermark" in warnings(tmp_path)[0]


@pytest.mark.parametrize(("line", "y"), [("Final sale", 32), ("No refunds on this item.", 285)])
def test_a_line_that_several_pages_share_stays_unless_it_is_a_header(tmp_path, line, y):
    pdf, products = FPDF(), ["Box 2*3*4 <new>", "Lamp", "Stool"]
    for product in products:
        pdf.add_page()
        for text, top, size in [
            ("Acme catalogue", 10, 9),
            (product, 24, 16),
            ("It ships from stock in a week.", 60, 11),
            (line, y, 11),
        ]:
            pdf.set_font("helvetica", size=size)
            pdf.text(12, top, text)
    found = read(tmp_path, "a.pdf", bytes(pdf.output()))[1]
    assert [headings for headings, _ in found] == [[product] for product in products]
    assert all(line in text and "Acme" not in text for _, text in found)


def test_a_filled_form_keeps_its_values(tmp_path):
    form = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[5 0 R 6 0 R 7 0 R]>>>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Annots[5 0 R 6 0 R 7 0 R]
  /Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 90>> stream
BT /F 11 Tf 50 600 Td (Notice:) Tj 20 -40 Td (By air.) Tj 0 -40 Td (By sea.) Tj ET
endstream endobj
5 0 obj <</Subtype/Widget/FT/Tx/T(a)/V(45 days)/Rect[95 596 200 612]>> endobj
6 0 obj <</Subtype/Widget/FT/Btn/T(b)/V/Yes/AS/Yes/AP<</N<</Yes 8 0 R>>>>/Rect[50 558 62 570]>> endobj
7 0 obj <</Subtype/Widget/FT/Btn/T(c)/V/Off/AS/Off/AP<</N<</Yes 8 0 R>>>>/Rect[50 518 62 530]>> endobj
8 0 obj <</Subtype/Form/BBox[0 0 9 9]/Length 0>> stream
endstream endobj
trailer <</Root 1 0 R>>"""
    assert text_of(tmp_path, form) == "Notice: 45 days\n\n- ☑ By air.\n\n- ☐ By sea."


def test_a_page_of_outlines_is_reported_and_a_blank_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    pdf = new_pdf()
    pdf.set_encryption("owner")  # it forbids editing, and opens without a password
    pdf.text(12, 60, "See over.")
    pdf.add_page()
    pdf.add_page()
    pdf.ellipse(20, 60, 4, 5, "F")
    assert text_of(tmp_path, pdf) == "See over."
    assert "a.pdf: no readable text on page 3 " in warnings(tmp_path)[0]


def scan():
    original, pdf = new_pdf(), FPDF()
    original.text(20, 60, "Refunds are paid within 14 days.")
    pdf.add_page()
    pdf.image(pdfium.PdfDocument(bytes(original.output()))[0].render(scale=2).to_pil(), 0, 0, 210)
    return bytes(pdf.output())


@pytest.mark.slow
def test_a_scan_is_read_as_soon_as_the_extra_is_installed(tmp_path, monkeypatch):
    pytest.importorskip("rapidocr", reason="needs packhouse[ocr]")
    with monkeypatch.context() as patch:
        patch.setattr(ocr, "is_installed", lambda: False)
        (warning,) = collect(folder(tmp_path, {"a.pdf": scan()}), {}).warnings
        assert warning.endswith("install packhouse[ocr]): a.pdf")
    assert [row["text"] for row in collected(folder(tmp_path, {}))] == ["Refunds are paid within 14 days."]


@pytest.mark.parametrize("round_corners", [False, True])
def test_drawn_boxes_say_whether_they_are_ticked(tmp_path, round_corners):
    pdf = new_pdf()
    for at, label in enumerate(["Empty.", "Crossed.", "Ticked.", "Typed.", "Solid."]):
        pdf.rect(10, 56.5 + 10 * at, 4, 4, "DF" if label == "Solid." else "D", round_corners, 1)
        pdf.text(17, 60 + 10 * at, label)
    pdf.line(10, 66.5, 14, 70.5)
    pdf.line(14, 66.5, 10, 70.5)
    pdf.polyline([(10.8, 78.5), (11.8, 79.8), (13.4, 77.2)])
    pdf.text(10.7, 90, "X")
    pdf.rect(12, 127.5, 2, 2, "F")
    pdf.text(17, 130, "Bullet.")
    assert text_of(tmp_path, pdf) == "- ☐ Empty.\n\n- ☑ Crossed.\n\n- ☑ Ticked.\n\n- ☑ Typed.\n\n- ☑ Solid.\n\nBullet."


@pytest.mark.parametrize("align", ["LEFT", "CENTER"])
def test_a_merged_cell_stands_in_each_row_and_column_that_it_covers(tmp_path, align):
    pdf, rows = new_pdf(), [["Spare", "North", "South"], ["Fuse", {"text": "12 each", "colspan": 2}]]
    rows += [[{"text": "Cable", "rowspan": 2}, "", "3"], ["8", ""], ["Belt", "1", "2"]]
    with pdf.table(text_align=align) as table:
        for cells in rows:
            row = table.row()
            for cell in cells:
                row.cell(**cell if isinstance(cell, dict) else {"text": cell})
    assert "| Fuse | 12 each | 12 each |\n| Cable |  | 3 |\n| Cable | 8 |  |\n" in text_of(tmp_path, pdf)


@pytest.mark.parametrize("sentence", ["Plans:", "Cover by plan, as it was agreed last year:"])
def test_the_sentence_before_a_borderless_table_is_not_its_header(tmp_path, sentence):
    pdf = new_pdf()
    pdf.write(6, sentence)
    pdf.ln(10)
    add_table(pdf, PLANS, borders_layout="NONE", text_align="LEFT")
    assert text_of(tmp_path, pdf) == f"{sentence}\n\n{PLANS_TABLE}"
