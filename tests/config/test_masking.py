import pytest
from hypothesis import given
from hypothesis import strategies as st

from packhouse.config.documents import Mask
from packhouse.config.masking import masker

hide = masker(Mask.model_validate(["phone", "email", "national_id", {"pattern": "EMP-[0-9]+"}]))
VALUES = [
    *("13812345678", "138-1234-5678", "138 1234 5678", "１３８１２３４５６７８", "+86 138 1234 5678", "010-12345678"),
    *("400-123-4567", "(415) 555-2671", "415.555.2671", "1-800-555-0199", "+1 (415) 555-2671", "+14155552671"),
    *("+44 20 7946 0958", "020 7946 0958", "(11) 91234-5678", "(171) 555-2222", "01 42 68 53 00", "030-0074321"),
    *("li.wei+x@mail.example.co.uk", "o'brien@example.com", "josé@example.com", "13812345678@example.com"),
    *("11010519491231002X", "110105 19491231 0021", "078-05-1120", "123.456.789-09", "EMP-0042"),
]


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("sentence", ["Use {}.", "请联系{}，谢谢", "({})", "{}", "a,{},b", "订单有问题请找：{}。"])
def test_values_are_hidden_whole(value, sentence):
    assert hide(sentence.format(value)).strip("()") == sentence.format("***").strip("()")


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("Phone: 4155552671", "Phone: ***"),
        ("电话62345678", "电话***"),
        ("To order: 415-555-2671", "To order: ***"),
        ("发票：13812345678", "发票：***"),
        ("SSN 078051120", "SSN ***"),
        ("身份证号110105491231002", "身份证号***"),
        ("13812345678/13912345678", "***/***"),
        ("Li Wei-13812345678", "Li Wei-***"),
        ("13812345678 13912345678", "*** ***"),
    ],
)
def test_the_words_around_a_number_are_read(text, hidden):
    assert hide(text) == hidden


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-15", "2024-01-15 10:30:00+08:00", "20240115", "15.01.2024", "01-15-2024", "2019-2024"),
        *("Call on 2024-01-15", "$1,234,567.89", "13812345678元", "¥13812345678", "+1500000.00", "1 234 567 890"),
        *("order 13812345678", "订单号：13812345678", "SO-2024-000123", "202401151234567890", "ORD-415-555-2671"),
        *("Order no. 415-555-2671", "Invoice #078-05-1120", "快递单号 13812345678"),
        *("112-1234567-1234567", "SF1381234567890", "192.168.100.200", "v1.2.3", "1705312200", "1705312200000"),
        *("e481f51cbdc54678b7cc49136f2d6af7", "ISBN 978-3-16-148410-0", "@support", "01310-100", "SO-13812345678"),
    ],
)
def test_dates_amounts_and_order_numbers_stay(text):
    assert hide(text) == text


def test_only_the_listed_kinds_are_hidden():
    text = "li@example.com 13812345678"
    assert masker(Mask())(text) == text
    assert masker(Mask.model_validate(["phone"]))(text) == "li@example.com ***"


@given(st.lists(st.sampled_from([*VALUES, "2024-01-15", "and", "退货"])), st.sampled_from([", ", "\n", "、", " or "]))
def test_masking_twice_changes_nothing(words, separator):
    once = hide(separator.join(words))
    assert once.count("***") == sum(word in VALUES for word in words)
    assert hide(once) == once
