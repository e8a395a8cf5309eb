import pytest

from packhouse.errors import PackhouseError
from packhouse.reader.search.encoder import PROMPT, OnnxModel
from tests.support import Site


def damage(path):
    """Not in place, since the file is linked to other workspaces' copies."""
    path.unlink()
    path.write_text("{}")


def test_a_damaged_tokenizer_or_query_encoder_is_refused_and_the_next_build_mends_it(tmp_path):
    config = "access: {default: everyone}\ndocuments: {help: {path: help}}\n"
    site = Site.built(tmp_path, config, {"help/returns.md": "A parcel may be returned within 14 days."})
    encoders = tmp_path / ".packhouse/encoders"
    (tokenizer,), (prompt,) = encoders.glob("tokenizer-*"), encoders.glob(f"*/{PROMPT}")
    damage(tokenizer)
    damage(prompt)
    refused = Site(tmp_path).client.get("/readyz")
    assert (refused.status_code, "is damaged or missing" in refused.json["detail"]) == (503, True)
    with pytest.raises(PackhouseError, match="is damaged or missing"):
        OnnxModel(prompt.parent)
    assert site.build().published
    assert OnnxModel(prompt.parent).run("refund").any() and site.search("returned")
