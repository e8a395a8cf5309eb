"""What a person sees on the page is kept, or the build names the file."""

import io
import zipfile
from email.message import EmailMessage

import docx
import pptx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from packhouse.errors import DataError
from packhouse.pipeline.documents import collect
from packhouse.pipeline.documents.formats import html_page
from packhouse.pipeline.documents.markup import escape_markdown, plain_text
from packhouse.pipeline.documents.summaries import paragraph_summary
from tests.pipeline.documents.stages import collected, folder, read, saved


def text_of(root, name, content):
    return "\n\n".join(text for _, text in read(root, name, content)[1])


def warnings(root, files):
    return collect(folder(root, files), {}).warnings


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def word(*paragraphs):
    document = docx.Document()
    document.styles.add_style("Withdrawn", WD_STYLE_TYPE.CHARACTER).font.strike = True
    for content in paragraphs:
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {nsdecls('w', 'm')}>{content}</w:p>"))
    return saved(document)


def picture():
    Image.new("L", (9, 9)).save(file := io.BytesIO(), "png")
    return io.BytesIO(file.getvalue())


AS_TYPED = [
    "Box 12*18*25 cm",
    "长*宽*高",
    "Set <name> to <b>",
    "Price* and 2 * 3",
    "_id, type_ and __init__",
    "Match *.csv or *.tsv",
    "2**8 and 2**16",
    "Use ?a=1&region=eu",
    "#1 in C#",
]


@pytest.mark.parametrize("name", [name for name in AS_TYPED if "type_" not in name] + ["The _id and __init__"])
def test_marks_that_are_not_markup_stay_in_markdown_headings(tmp_path, name):
    assert read(tmp_path, "a.md", f"# {name}\n\n## {name}\n\n{name}.") == (name, [([name], f"{name}.")])


@pytest.mark.parametrize("name", [*AS_TYPED, "The *new* <b>tag</b>", "rows[0](x) `y` &amp;"])
def test_headings_of_other_formats_hold_no_markup(tmp_path, name):
    document, deck = docx.Document(), pptx.Presentation()
    document.add_heading("T", 0)
    document.add_heading(name, 1)
    document.add_paragraph("Text.")
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "T"
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text, slide.shapes.add_textbox(0, 0, 9, 9).text = name, "Text."
    page = f"<h1>T</h1><h2>{name.replace('&', '&amp;').replace('<', '&lt;')}</h2>Text."
    for file, content in {"a.docx": saved(document), "a.html": page, "a.pptx": saved(deck)}.items():
        assert read(tmp_path / file, file, content) == ("T", [([name], "Text.")])


@pytest.mark.parametrize(
    ("markdown", "words"),
    [
        ("**Box 2*3*4** *now* _new_ ***hot*** __Big__", "Box 2*3*4 now new hot Big"),
        ("`a*b*` <b>c</b><br>[d](e) \\*f\\* {#g}", "a*b* c d *f*"),
        ("10<sup>3</sup> m &amp; 这是**重点**内容", "10³ m & 这是重点内容"),
        ("**Ask *** or *****", "Ask *** or ***"),
        ("电话***，邮箱***", "电话***，邮箱***"),
    ],
)
def test_real_markup_leaves_a_heading(markdown, words):
    assert plain_text(markdown) == words


@given(st.text("ab1 *_`<>/\\[]()&;#{}", max_size=20))
def test_any_escaped_line_reads_back_the_same(line):
    assert plain_text(escape_markdown(line)) == " ".join(line.split())


RAISED = '<w:vertAlign w:val="superscript"/>'
MATH = "<m:r><m:t>{}</m:t></m:r>".format
BOX = '<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{}</w:ffData></w:fldChar></w:r>'.format
WORD_CASES = {
    "Pay $75³ for 2⁻¹⁰ m^(a) on the 1st.": run("Pay $75")
    + run("3", RAISED)
    + run(" for 2")
    + run("-1", RAISED)
    + run("0", RAISED)
    + run(" m")
    + run("a", RAISED)
    + run(" on the 1")
    + run("st", RAISED)
    + run("."),
    "CO₂.": run("CO") + run("2", '<w:vertAlign w:val="subscript"/>') + run("."),
    "It is 9.": run("It is ", '<w:strike w:val="0"/>')
    + run("6", "<w:strike/>")
    + run("7", "<w:dstrike/>")
    + run("8", '<w:rStyle w:val="Withdrawn"/>')
    + run("9."),
    "≥Ω✓μ.": '<w:r><w:sym w:font="Symbol" w:char="F0B3"/><w:sym w:font="Symbol" w:char="0057"/>'
    '<w:sym w:font="Wingdings" w:char="F0FC"/></w:r>' + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("."),
    "Due: ((a+b)/2)r²": run("Due: ") + f"<m:oMath><m:f><m:num>{MATH('a+b')}</m:num><m:den>{MATH(2)}</m:den></m:f>"
    f"<m:sSup><m:e>{MATH('r')}</m:e><m:sup>{MATH(2)}</m:sup></m:sSup></m:oMath>",
    "☑ air ☐ sea Weekly": BOX("<w:checkBox><w:checked/></w:checkBox>")
    + run(" air ")
    + BOX('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>')
    + run(" sea ")
    + BOX('<w:ddList><w:result w:val="1"/><w:listEntry w:val="Daily"/><w:listEntry w:val="Weekly"/></w:ddList>'),
    "退货。": f"<w:r><w:ruby><w:rt>{run('tuì')}</w:rt><w:rubyBase>{run('退')}</w:rubyBase></w:ruby></w:r>"
    + run("货。"),
}


@pytest.mark.parametrize(("expected", "content"), WORD_CASES.items(), ids=range(len(WORD_CASES)))
def test_word_keeps_what_styles_fonts_and_fields_say(tmp_path, expected, content):
    assert text_of(tmp_path, "a.docx", word(content)) == expected


def test_a_deleted_paragraph_takes_no_number_and_a_struck_one_does(tmp_path):
    item = '<w:pPr><w:pStyle w:val="ListNumber"/><w:rPr>{}</w:rPr></w:pPr>{}'.format
    content = word(
        item("", run("Pay on time.")),
        item("<w:del/>", "<w:del><w:r><w:delText>Pay twice.</w:delText></w:r></w:del>"),
        item("<w:del/>", run("Keep ")),
        item("", run("the box.")),
        item("", run("Smile.", "<w:strike/>")),
        item("", run("Sign here.")),
    )
    assert text_of(tmp_path, "a.docx", content) == "1. Pay on time.\n\n2. Keep the box.\n\n4. Sign here."


def test_strict_open_xml_is_read(tmp_path):
    with (
        zipfile.ZipFile(io.BytesIO(word(run("Doors shut at six.")))) as usual,
        zipfile.ZipFile(io.BytesIO(), "w") as strict,
    ):
        for name in usual.namelist():
            content = usual.read(name)
            for area in (b"wordprocessingml", b"officeDocument"):
                old, new = b"schemas.openxmlformats.org/%s/2006/" % area, b"purl.oclc.org/ooxml/%s/" % area
                content = content.replace(old, new)
            strict.writestr(name, content)
        file = strict.fp
    assert text_of(tmp_path, "a.docx", file.getvalue()) == "Doors shut at six."


HTML_CASES = {
    "<p>2<sup>8</sup> of H<sub>2</sub>O<sup><a href='#n'>[1]</a></sup>.": "2⁸ of H₂O[1].",
    "<p>Now <del>6</del> <s>7</s><b style='text-decoration-line: line-through'>8</b>9.": "Now 9.",
    "<style>.a{text-decoration:line-through} .b{vertical-align:super} @media print{p{text-decoration:line-through}}"
    "</style><p><span class=a>4</span>5<span class=b>2</span>.": "5².",
    "<p>5 <font face=Symbol>m</font>m.": "5 μm.",
    "<p><math><mfrac><mi>a</mi><mrow><mi>b</mi><mo>+</mo><mn>1</mn></mrow></mfrac></math>.": "(a/(b+1)).",
    "<p><input type=checkbox checked>Air<input type=radio>Sea<input value=3><input type=hidden value=x>kg"
    "<select><option>EU<option selected>UK</select>": "☑ Air ☐ Sea 3 kg UK",
    "<table><tr><th>A|B<th>C<tr><td style='text-decoration:line-through'>x<td><i class='fa fa-check'></i></table>": (
        "| A\\|B | C |\n| --- | --- |\n|  | ✓ |"
    ),
    "<ol type=a start=2><li>Tea<li value=5>Jam<ol style='list-style-type:upper-roman'><li>Fig</ol></ol>": (
        "b. Tea\ne. Jam\n   I. Fig"
    ),
}


@pytest.mark.parametrize(("page", "expected"), HTML_CASES.items(), ids=range(len(HTML_CASES)))
def test_html_keeps_what_styles_and_controls_say(tmp_path, page, expected):
    assert text_of(tmp_path, "a.html", page) == expected


PRICES = "Tea ........ 3\nCake ........ 4\nSoup ........ 6"
MARKDOWN_CASES = {
    "It is ~~never. Not once. Not~~ open, at <del>8</del>9. `~~a~~` takes 3~~5 or 7~~9 days.": (
        "It is open, at 9. `~~a~~` takes 3~~5 or 7~~9 days."
    ),
    "## A\n\nSee [the form][F] and [b].\n\n## Links\n\nNone.\n\n[f]: https://example.com/f\n[b]: b.md 'B'": (
        "See [the form](https://example.com/f) and [b](b.md).\n\nNone."
    ),
    "Paid[^1].\n\n[^1]: Monthly\n\n[Note]: Unpaid": "Paid[^1].\n\n[^1]: Monthly\n\n[Note]: Unpaid",
    PRICES: PRICES,
    f"# Menu\n\n{PRICES}\n\n## Tea\n\nHot.\n\n## Cake\n\nSweet.": "Hot.\n\nSweet.",
}


@pytest.mark.parametrize(("text", "expected"), MARKDOWN_CASES.items(), ids=range(len(MARKDOWN_CASES)))
def test_markdown_gives_what_stands(tmp_path, text, expected):
    assert text_of(tmp_path, "a.md", text) == expected


def test_toml_front_matter_means_the_same_as_yaml(tmp_path):
    toml = '+++\ntitle = "Pay"\neffective_from = 2088-05-01\nlevel = 3\n[extra]\nx = 1\n+++\nText.'
    yaml = "---\ntitle: Pay\neffective_from: 2088-05-01\nlevel: 3\n---\nText."
    one, two = (
        collected(folder(tmp_path / name, {"a.md": text}, "access: {any: 'level:{level}'}"))
        for name, text in (("toml", toml), ("yaml", yaml))
    )
    assert one == two
    assert (one[0]["title"], one[0]["text"], one[0]["record"]) == ("Pay", "Text.", '{"level":"3"}')


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.md", "+++\ntitle = Pay\n+++\nText.", "not TOML.*line 2"),
        ("a.md", "+++\ntitle = 'Pay'\nText.", "never ends"),
        ("a.pptx", b"no zip", "Save it again as PPTX"),
        ("a.pptx", word(run("Text.")), "Save it again as PPTX"),
        ("a.eml", "Just words.", "no From"),
        ("a.eml", "From: a@example.com\nContent-Type: text/plain; charset=none\n\nText.", "damaged"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, content, message):
    with pytest.raises(DataError, match=f"{name}: .*{message}"):
        collect(folder(tmp_path, {name: content}), {})


def test_content_that_is_not_read_is_named_by_kind_and_file(tmp_path):
    document = docx.Document()
    document.add_paragraph("See below.")
    document.add_picture(picture())
    files = {
        "a.docx": saved(document),
        "b.docx": word(run("Press ") + '<w:r><w:sym w:font="Wingdings 3" w:char="F041"/><w:object/></w:r>'),
        "c.html": "<p>See <img src=x.png>",
        "d.html": "<p>Fine <img src=x.png alt=''>",
    }
    for _ in ("parsed", "from the cache"):
        assert [(one.split(": ")[1].split(" could")[0], one.split(": ")[2]) for one in warnings(tmp_path, files)] == [
            ("a picture", "a.docx, c.html"),
            ("an embedded object", "b.docx"),
            ("some characters", "b.docx"),
        ]


def test_slides_keep_what_the_audience_sees(tmp_path):
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Rates"
    slide, hidden, last = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (1, 1, 6))
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "Storage", "Do not mention the discount."
    frame = slide.placeholders[1].text_frame
    for text, style in [("$", {}), ("8", {"strike": "sngStrike"}), ("9 a m", {}), ("3", {"baseline": "30000"})]:
        part = frame.paragraphs[0].add_run()
        part.text = text
        part.font._element.attrib.update(style)
    below = frame.add_paragraph()
    below.text, below.level = "Paid monthly", 1
    hidden.shapes.title.text = "Old rates"
    hidden.element.set("show", "0")
    grid = last.shapes.add_table(3, 2, 0, 0, 99, 99).table
    for cell, text in zip(grid.iter_cells(), ["Zone", "Fee", "EU", "5", "", ""], strict=True):
        cell.text = text
    grid.cell(1, 0).merge(grid.cell(2, 0))
    last.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Before tax."
    chart = CategoryChartData()
    chart.categories = ["a"]
    chart.add_series("s", [1])
    last.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, chart)
    assert read(tmp_path, "a.pptx", saved(deck)) == (
        "Rates",
        [
            (["Storage"], "- $9 a m³\n  - Paid monthly"),
            (["Slide 4"], "| Zone | Fee |\n| --- | --- |\n| EU | 5 |\n| EU |  |\n\nBefore tax."),
        ],
    )
    assert "a chart could not be read" in warnings(tmp_path, {})[0]


def test_an_email_gives_its_people_its_richest_body_and_no_blind_copies(tmp_path):
    message, earlier = EmailMessage(), EmailMessage()
    earlier["Subject"] = "Offer"
    earlier.set_content("运费自理。", charset="gb2312")
    for name, value in {"Subject": "Café *prices*", "From": "Sales <s@example.com>", "Bcc": "b@example.com"}.items():
        message[name] = value
    message.set_content("Now 8 9 euros.")
    message.add_alternative("<p>Now <s>8</s>9 euros.</p>", subtype="html")
    message.add_attachment(b"x", "application", "pdf", filename="terms.pdf")
    message.add_attachment(earlier)
    assert read(tmp_path, "a.eml", message.as_bytes(), "mask: [email]") == (
        "Café *prices*",
        [([], "From: Sales <***>\n\nNow 9 euros.\n\nAttachment: terms.pdf\n\nSubject: Offer\n\n运费自理。")],
    )
    assert "an attachment could not be read" in warnings(tmp_path, {})[0]


def test_an_erased_document_is_counted_and_not_read(tmp_path):
    result = collect(folder(tmp_path, {"a.md": "Text.", "b.docx": b"damaged"}), {}, {"doc:c/b.docx"}.__contains__)
    assert (result.counts, result.warnings) == ({"c": 2}, [])


def test_a_summary_keeps_marks_that_are_not_markup():
    rule = "**Boxes must fit 12*18*25 cm and show <order_id>. Sizes that are not allowed:**\n\n* 2*2*90 cm\n\n"
    summary = paragraph_summary(rule + "Our vans are green and drive around the town all day long. " * 9)
    assert summary.startswith(
        "Boxes must fit 12*18*25 cm and show <order_id>. Sizes that are not allowed:\n- 2*2*90 cm"
    )


@pytest.mark.parametrize(
    ("style", "shown"),
    [
        ("font-size:8px;position:relative;top:-0.5em", "700¹"),
        ("position:relative;bottom:4px !important", "700¹"),
        ("position:relative;top:.3em", "700₁"),
        ("vertical-align:4pt", "700¹"),
        ("vertical-align:-30%", "700₁"),
        ("vertical-align:top;font-size:60%", "700¹"),
        ("display:inline-block;transform:scale(.7) translateY(-40%)", "700¹"),
        ("display:inline-block;transform:translate(0, 5px)", "700₁"),
        ("position:relative;top:1px", "7001"),
        ("top:-0.5em", "7001"),
    ],
)
def test_text_that_a_style_raises_or_lowers_stays_apart(style, shown):
    for page in (f'<p>700<span style="{style}">1</span>', f"<style>.n{{{style}}}</style><p>700<span class=n>1</span>"):
        assert html_page.to_markdown(page).text.strip() == shown


def test_a_shift_that_cannot_be_worked_out_is_reported():
    assert html_page.to_markdown('700<span style="position:relative;top:var(--up)">1</span>').unread


def test_a_cell_stands_in_each_column_that_it_spans(tmp_path):
    document, deck = docx.Document(), pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    for grid in (document.add_table(2, 3), shapes.add_table(2, 3, 0, 0, 99, 99).table):
        grid.cell(1, 1).merge(grid.cell(1, 2))
        for at, text in enumerate(["Spare", "North", "South", "Fuse", "12"]):
            grid.cell(*divmod(at, 3)).text = text
    page = "<table><tr><th>Spare<th>North<th>South<tr><td>Fuse<td colspan=2>12</table>"
    for name, content in {"a.docx": saved(document), "a.pptx": saved(deck), "a.html": page}.items():
        assert text_of(tmp_path / name, name, content).endswith("| Fuse | 12 | 12 |")


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("Allowed Forbidden Hats Drones", "Top Allowed Hats Forbidden Drones End"),
        ("Owner: Ann Site: North", "Top Owner: Ann Site: North End"),
        ("Weight 3kg Price $5", "Top Weight 3kg Price $5 End"),
    ],
)
def test_boxes_on_a_slide_are_read_by_column_unless_they_are_labels_and_values(tmp_path, stored, shown):
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_textbox(0, 400, 900, 60).text = "End"
    for at, text in enumerate(stored.split()):
        parent = shapes.add_group_shape().shapes if at == 1 else shapes
        parent.add_textbox(500 * (at % 2), 100 + 100 * (at // 2), 300, 60).text = text
    shapes.add_textbox(0, 0, 900, 60).text = "Top"
    assert text_of(tmp_path, "a.pptx", saved(deck)).split() == shown.split()
