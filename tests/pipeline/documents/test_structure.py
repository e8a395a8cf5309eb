import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packhouse.pipeline.documents.windows import windows
from tests.pipeline.documents.stages import count, folder, passages
from tests.support import DATA, needs_data

STEPS = "1. Pack it.\n2. Send it."
SHOUTED = f"**3.1{' We are not liable.' * 30}**"
CASES = {
    "headings": (
        "# Policy\n\nIntro.\n\n## Returns\n\n### **EU** [only](x)\n\nOne.\n<!-- draft -->\n\n---\n\n"
        "Refunds\n---\n\nTwo.",
        [("text", [], "Intro."), ("returns/eu-only", ["Returns", "EU only"], "One."), ("refunds", ["Refunds"], "Two.")],
    ),
    "code": (
        "## Run\n\n```\n# no heading\n3.1 Nor this\n<!-- kept -->\n```",
        [("run", ["Run"], "```\n# no heading\n3.1 Nor this\n<!-- kept -->\n```")],
    ),
    "equal headings": ("## A\nOne.\n## A\nTwo.", [("a", ["A"], "One."), ("a~2", ["A"], "Two.")]),
    "a law in plain text": (
        "退货办法\n目　录\n第一章　总　　则\n第二章　退货\n第一章　总　　则\n"
        "　　第一条　本办法适用于网店。\n第二章　退货\n"
        "第一节　期限\n第二条　下列商品除外：\n（一）定作的；\n第一条规定的网店同样适用。\n第二条之一　运费自理。",
        [
            ("第一条", ["第一章 总则", "第一条"], "第一条　本办法适用于网店。"),
            (
                "第二条",
                ["第二章 退货", "第一节 期限", "第二条"],
                "第二条　下列商品除外：\n（一）定作的；\n第一条规定的网店同样适用。",
            ),
            ("第二条之一", ["第二章 退货", "第一节 期限", "第二条之一"], "第二条之一　运费自理。"),
        ],
    ),
    "a contract in plain text": (
        "SUPPLY TERMS\n\n  1. Payment\n\n  1.1 Invoices are due as is set out, with interest, in\n  Section 4. "
        "The rate is\n  1.5 Percent.\n\n  1.2 The buyer must not:\n\n  1.2.1 Resell.\n\n"
        "  1.2.2 Lend.\n\n  2. Risk passes on delivery.",
        [
            (
                "1.1",
                ["1. Payment", "1.1"],
                "1.1 Invoices are due as is set out, with interest, in\n  Section 4. The rate is\n  1.5 Percent.",
            ),
            ("1.2", ["1. Payment", "1.2"], "1.2 The buyer must not:\n\n  1.2.1 Resell.\n\n  1.2.2 Lend."),
            ("2", ["2"], "2. Risk passes on delivery."),
        ],
    ),
    "a list after a colon": (f"Do this:\n\n{STEPS}", [("text", [], f"Do this:\n\n{STEPS}")]),
    "a list of phrases": ("We sell these.\n\n1. Tea\n2. Cups", [("text", [], "We sell these.\n\n1. Tea\n2. Cups")]),
    "a list under a heading": (f"## Steps\n{STEPS}", [("steps", ["Steps"], STEPS)]),
    "items all typed as 1": (
        "1. **Fees**\n\n   None.\n\n1. **Term**\n\n   A year.",
        [("1-fees", ["1. Fees"], "None."), ("2-term", ["2. Term"], "A year.")],
    ),
    "linked contents": (
        "# T\n\n## Contents\n\n- [A](#a)\n- [B](#b)\n- [C](#c)\n\n## A\n\nOne.",
        [("a", ["A"], "One.")],
    ),
    "a heading called contents": ("## Contents\n\nA cable.", [("contents", ["Contents"], "A cable.")]),
    "a long bold clause": (f"Terms.\n\n{SHOUTED}", [("text", [], "Terms."), ("3.1", ["3.1"], SHOUTED)]),
    "a title alone": ("# No refunds", [("text", [], "No refunds")]),
}


def outline(found):
    return [(row["id"].partition("#")[2], row["headings"], row["text"]) for row in found]


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_clauses_keep_their_path(tmp_path, text, expected):
    assert outline(passages(folder(tmp_path, {"a.md": text.encode()}))) == expected


@pytest.mark.parametrize("sentence", ["Parcel {} is sent by Dr. Li within 2.5 days. ", "第{}个包裹应当在两日内发出。"])
def test_a_long_clause_is_windowed_at_sentences_with_overlap(tmp_path, sentence):
    found = passages(folder(tmp_path, {"a.md": "## Long\n\n" + "".join(map(sentence.format, range(100)))}))
    numbers = [[int(n) for n in re.findall(r"(?:Parcel |第)(\d+)", row["text"])] for row in found]
    assert [row["id"] for row in found[:2]] == ["doc:c/a.md#long", "doc:c/a.md#long@2"]
    assert [row["text"] for row in found] == ["".join(map(sentence.format, part)).strip() for part in numbers]
    assert all(one[0] < two[0] <= one[-1] for one, two in pairwise(numbers))
    assert (numbers[0][0], numbers[-1][-1]) == (0, 99)
    assert 400 < max(count([row["text"] for row in found])) <= 512


@given(
    st.lists(st.tuples(st.sampled_from(["x", "Ab. ", "退", "。", "\n\n", "| a |\n", " ", ", "]), st.integers(1, 700)))
)
def test_windows_fit_and_lose_nothing(runs):
    text = "".join(f"<{number}>{piece * times}" for number, (piece, times) in enumerate(runs[:8])).strip()
    found = windows(text, lambda texts: [len(text) for text in texts])
    assert all(0 < len(window) <= 512 and window in text for window in found)
    letters = iter("".join(found))
    assert all(letter in letters for letter in "".join(text.split()))


def articles(found, document, at=2**61):
    live = [row for row in found if row["document"].endswith(document) and row["valid_from"] <= at < row["valid_to"]]
    return {row["headings"][-1]: row for row in live if row["headings"] and row["headings"][-1].endswith("条")}


@needs_data("china-laws", "docs-china-laws-docx")
def test_laws_have_their_published_articles_in_both_formats(tmp_path):
    markdown, word = (
        passages(folder(tmp_path / name, {}, "dated: true, exclude: SOURCE.md", path=DATA / name))
        for name in ("china-laws", "docs-china-laws-docx")
    )
    assert [len(articles(markdown, "公司法", at)) for at in (1_600_000_000_000_000, 2**61)] == [218, 266]
    for law, number in (("个人信息保护法", 74), ("劳动合同法", 98)):
        paths = [[row["headings"] for row in articles(found, law).values()] for found in (markdown, word)]
        assert len(paths[0]) == number
        assert paths[0] == paths[1]


@needs_data("docs-openchain")
def test_a_pdf_has_the_clauses_of_its_word_original(tmp_path):
    found = passages(folder(tmp_path, {}, path=DATA / "docs-openchain"))

    def numbered(name):
        return [anchor for anchor, _, _ in outline(r for r in found if r["document"].endswith(name)) if "." in anchor]

    assert numbered("Hans.pdf") == numbered("2.0-zh-Hans.docx") != []
    assert numbered("2.1.pdf") == numbered("Template.docx") != []
    assert not [row["id"] for row in found if re.search(r"Page \d+ of|Self-Certify|\.{6}", row["text"])]


def test_each_window_of_a_long_table_has_its_header(tmp_path):
    header, lines = "| Country | Meals |\n| --- | --- |\n", [f"| Land {n}. | ${n} |" for n in range(200)]
    after = "Claims are paid within a month. " * 150
    text = "## Rates\n\nPer day:\n\n" + header + "\n".join(lines) + "\n\n" + after
    texts = [row["text"] for row in passages(folder(tmp_path, {"a.md": text}))]
    tabular = [text for text in texts if "| Land" in text]
    assert len(tabular) > 2 and all(text.count(header + "| Land") == 1 for text in tabular)
    assert all(any(line in text for text in tabular) for line in lines)
    assert "|" not in texts[-1] and max(count(texts)) <= 512
