import pytest
from hypothesis import given
from hypothesis import strategies as st

from packhouse.reader.search.analyser import analyse


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Refunds, refunded", ["refund", "refund"]),
        ("C++ and C#, not C", ["c++", "and", "c#", "not", "c"]),
        ("causes/solutions", ["caus", "solut"]),
        ("tb-", ["tb"]),
        ('"', []),
        ("a:b OR *", ["a", "b", "or"]),
        ("SH-1042", ["sh1042", "sh", "1042"]),
        ("order_id", ["orderid", "order", "id"]),
        ("clause 3.2.", ["claus", "3.2"]),
        ("well-known", ["wellknown", "well", "known"]),
        ("ok🙂🎉", ["ok", "🙂", "🎉"]),
        ("退货期", ["退", "退货", "货", "货期", "期"]),
        ("退，货", ["退", "货"]),
        ("用iPhone退", ["iphon", "用", "退"]),
        ("हिन्दी", ["हिन्दी"]),
    ],
)
def test_terms(text, terms):
    assert analyse(text) == terms


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("ＳＨ－１０４２", "SH-1042"),
        ("SH\u20111042", "sh1042"),
        ("Ｃ＋＋", "c++"),
        ("São Paulo", "sao paulo"),
        ("cafe\u0301", "café"),
        ("customer’s", "customer"),
        ("re\u00adfund \ufb01le", "refund file"),
        ("退\u200b货", "退货"),
        ("1,000", "1000"),
        ("👍🏽 ❤️", "👍 ❤"),
    ],
)
def test_ways_of_typing_the_same_give_the_same_terms(typed, clean):
    assert analyse(typed) == analyse(clean) != []


@given(st.text(st.characters()))
def test_any_text_gives_terms_that_can_be_stored_and_joined_by_spaces(text):
    terms = analyse(text)
    assert " ".join(terms).encode().decode().split() == terms


@given(st.text("abC1-+_'., "))
def test_a_text_keeps_its_terms_beside_chinese(text):
    assert analyse(f"{text} 退") == [*analyse(text), "退"]
