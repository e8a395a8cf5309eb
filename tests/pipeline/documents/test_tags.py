import pytest

from packhouse.pipeline.documents.tags import intents, tags


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        (
            "İ: Thirty (30) days, 3-5 business days or a 24-hour wait.",
            "duration",
            ["Thirty (30) days", "3-5 business days", "24-hour"],
        ),
        ("自2024年1月15日起，七日内或3个工作日，最长六个月。", "duration", ["七日", "3个工作日", "六个月"]),
        ("本法自二〇〇八年十月一日起施行。", "duration", []),
        ("Pay $1,200.50, 15% or 30 euros for order 1234.", "amount", ["$1,200.50", "15%", "30 euros"]),
        ("赔偿三倍，不足五百元的，加收百分之五或10万元。", "amount", ["三倍", "五百元", "百分之五", "10万元"]),
        ("If it is late, we will refund it.", "condition", ["If it is late"]),
        ("商品有缺陷的，可以退货；如需换货，请联系客服。", "condition", ["商品有缺陷的", "如需换货"]),
        (
            "All goods, except food and plants. Including but not limited to tea.",
            "exclusion",
            ["except food and plants"],
        ),
        ("除定制商品外均可退货，鲜活商品除外。合同解除后另行处理。", "exclusion", ["除定制商品外", "鲜活商品除外"]),
        ("包括但不限于茶叶。", "exclusion", []),
        ("On May 5, the buyer must keep the box.", "action", ["must keep the box"]),
        ("经营者应当返还价款，不得拖延。", "action", ["应当返还价款", "不得拖延"]),
    ],
)
def test_tags_point_at_their_words(text, kind, expected):
    assert [text[tag.start : tag.end] for tag in tags(text) if tag.kind == kind] == expected


@pytest.mark.parametrize(
    ("heading", "text", "expected"),
    [
        ("Returns", "Goods must be unused.", ["rule"]),
        ("How to return", "Print the label.", ["procedure"]),
        ("退货", "1. 打开订单页\n2. 提交申请", ["procedure"]),
        ("Terms", '"Goods" means what we sell.', ["definition"]),
        ("第四条", "个人信息是指与自然人有关的信息。", ["definition"]),
        ("About", "We are a small shop. This means a lot to us.", []),
    ],
)
def test_intents(heading, text, expected):
    assert intents(text, heading, tags(text)) == expected
