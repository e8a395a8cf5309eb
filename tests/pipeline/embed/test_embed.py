"""With a tiny model of random weights in a folder: what counts here is not what the vectors mean."""

import hashlib
import shutil
import string

import numpy as np
import pytest

from packhouse.errors import ConfigError, PackhouseError
from packhouse.pipeline.embed import embed, prune_vectors, searchable_text, write_index
from packhouse.pipeline.embed.model import EmbeddingModel
from packhouse.reader.search.encoder import OnnxModel, shared_encoder
from tests.reader.search.corpus import KEYWORDS_ONLY, SHOP, configured, found, indexed, table

LOCAL = "embedding: {model: models/tiny}"


def save_model(folder, seed):
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(seed)
    letters = [f"{prefix}{letter}" for prefix in ("", "##") for letter in string.ascii_lowercase + string.digits]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(folder)
    SentenceTransformer(str(folder), prompts={"query": "ask ", "document": "tell "}).save(
        str(folder), create_model_card=False
    )


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    save_model(folder, 0)
    return folder


@pytest.fixture
def workspace(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    shutil.copytree(tiny, tmp_path / "shop" / "models" / "tiny")
    return configured(tmp_path / "shop", LOCAL)


def test_what_is_embedded_names_the_title_once():
    assert searchable_text("Terms", ["Terms", "Refunds"], "Ask us.") == "Terms > Refunds\nAsk us."
    assert searchable_text("", [], "Ask us.") == "Ask us."


def test_vectors_are_the_models_own_with_its_prompts(workspace, tiny):
    from sentence_transformers import SentenceTransformer

    texts, model = ["b", "a much longer text", "b", ""], SentenceTransformer(str(tiny))
    for queries, prompt in ((False, "tell "), (True, "ask ")):
        expected = model.encode([prompt + text for text in texts], normalize_embeddings=True)
        assert embed(workspace, texts, queries=queries).vectors == pytest.approx(expected, abs=1e-5)


def test_only_new_texts_are_embedded(workspace):
    first = embed(workspace, ["a", "b", "a"])
    second = embed(workspace, ["c", "b"])
    assert (first.fresh, second.fresh) == (2, 1)
    assert np.array_equal(first.vectors[1], second.vectors[1])


def test_a_changed_model_or_prompt_shares_nothing_with_the_old(workspace):
    built = [write_index(workspace, table(SHOP), workspace.root / "one")]
    save_model(workspace.root / "models" / "tiny", 1)
    built.append(write_index(workspace, table(SHOP), workspace.root / "two"))
    prompted = configured(workspace.root, "embedding: {model: models/tiny, query_prompt: 'find '}")
    built.append(write_index(prompted, table(SHOP), workspace.root / "three"))
    assert [some.embedded for some in built] == [len(SHOP)] * 3
    assert len({some.encoder for some in built}) == 3
    encoder = shared_encoder(workspace.state.encoders / built[-1].encoder)
    new, old = (
        embed(one, ["refund"], queries=True).vectors[0] for one in (prompted, configured(workspace.root, LOCAL))
    )
    assert encoder.run("refund") == pytest.approx(new, abs=2e-3) and old != pytest.approx(new, abs=4e-3)


def test_a_model_that_8_bits_would_change_is_exported_exactly(workspace, monkeypatch):
    monkeypatch.setattr("packhouse.pipeline.embed.onnx_export._MIN_COSINE", 2)
    built = write_index(workspace, table(SHOP), workspace.root / "exact")
    vector = OnnxModel(workspace.state.encoders / built.encoder).run("refund")
    assert vector == pytest.approx(embed(workspace, ["refund"], queries=True).vectors[0], abs=1e-5)


def test_an_interrupted_run_resumes(workspace, monkeypatch):
    texts, encode, done = [f"{number} " * 200 for number in range(60)], EmbeddingModel.encode, []

    def interrupted(self, batch, *, queries):
        if done:
            raise KeyboardInterrupt
        done.extend(batch)
        return encode(self, batch, queries=queries)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(EmbeddingModel, "encode", interrupted)
        embed(workspace, texts * 2 + [text * 9 for text in texts])
    assert embed(workspace, texts + [text * 9 for text in texts]).fresh == 120 - len(done) < 120


def test_the_model_goes_to_the_gpu_that_torch_finds_and_a_full_one_is_named(workspace, monkeypatch):
    """torch's `meta` device stands in for the GPU. It holds no numbers, so only the placement is tested."""
    import torch

    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("sentence_transformers.util.get_device_name", lambda: "meta")
    loaded = EmbeddingModel.of(workspace).load()
    assert {(one.device.type, one.dtype) for one in loaded.parameters()} == {("meta", torch.float32)}
    monkeypatch.setattr(loaded, "forward", full)
    with pytest.raises(PackhouseError, match=r"out of memory.*CUDA_VISIBLE_DEVICES"):
        embed(workspace, ["a"])


def test_pruning_leaves_no_byte_of_the_others(workspace):
    texts = [f"text {number}" for number in range(300)]
    vectors = embed(workspace, texts).vectors
    asked = embed(workspace, texts[:1], queries=True).vectors[0]
    traces = [asked.tobytes(), *(vector.tobytes() for vector in vectors[::2])]
    traces += [hashlib.sha256(text.encode()).digest()[:16] for text in texts[::2]]

    def left():
        content = b"".join(path.read_bytes() for path in workspace.state.cache.rglob("*") if path.is_file())
        return sum(trace in content for trace in traces)

    assert left() == len(traces)
    prune_vectors(workspace, iter(texts[1::2]))
    assert left() == 0
    assert embed(workspace, texts[1::2]).fresh == 0


def test_no_model_gives_no_columns(tmp_path):
    workspace = configured(tmp_path, KEYWORDS_ONLY)
    assert embed(workspace, ["a", "b"]).vectors.shape == (2, 0)
    prune_vectors(workspace, [])
    assert not workspace.state.cache.exists()


def test_the_encoder_outlives_the_users_cache_and_needs_none(workspace, tmp_path):
    index = indexed(workspace.root, SHOP, LOCAL)
    shutil.rmtree(tmp_path / "user-cache")
    before = found(index, "refund")
    shutil.rmtree(workspace.state.encoders)
    (tmp_path / "user-cache").write_text("a file, so that no folder can be made here")
    index = indexed(workspace.root, SHOP, LOCAL, "again")
    assert found(index, "refund") == before
    assert [path.name for path in workspace.state.encoders.iterdir()] == [index.pins.model.encoder]


def test_a_missing_encoder_is_named(workspace):
    index = indexed(workspace.root, SHOP, LOCAL)
    shutil.rmtree(workspace.state.encoders)
    with pytest.raises(PackhouseError, match=index.pins.model.encoder):
        found(index, "refund")


def test_too_many_dimensions_are_refused(workspace):
    with pytest.raises(ConfigError, match=r"embedding\.dimensions: the model has only 16"):
        embed(configured(workspace.root, "embedding: {model: models/tiny, dimensions: 17}"), ["a"])


def test_a_folder_with_no_model_is_refused(workspace):
    with pytest.raises(ConfigError, match="holds no model"):
        embed(configured(workspace.root, "embedding: {model: models}"), ["a"])


@pytest.mark.parametrize("name", ["models/tinny", "./no/such/folder"])
def test_a_model_that_cannot_be_fetched_names_the_ways_out(workspace, monkeypatch, name):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(PackhouseError, match=r"cannot be fetched\. There is no folder .*`embedding: none`"):
        embed(configured(workspace.root, f"embedding: {{model: {name}}}"), ["a"])


def test_a_damaged_cache_is_named(workspace):
    embed(workspace, ["a"])
    (workspace.state.cache / "vectors.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(PackhouseError, match=r"vectors\.sqlite cannot be used.*delete it"):
        embed(workspace, ["a"])
