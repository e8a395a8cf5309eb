"""Exporting a model to ONNX for the reader, once for each model."""

import copy
import logging
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packhouse.core.files import digest, fsync
from packhouse.errors import ConfigError
from packhouse.pipeline.embed.calibration_questions import PROBES
from packhouse.pipeline.embed.model import EmbeddingModel, first_line
from packhouse.reader.search.encoder import GRAPH, PROMPT, TOKENIZER, WEIGHTS, OnnxModel
from packhouse.release import mapped_arrays
from packhouse.release.model_files import is_intact, write_checksums

log = logging.getLogger(__name__)

_FORMAT = "4"
_TOLERANCE = 1e-3
_MIN_COSINE = 0.999
_QUESTIONS, _ANSWERS = map(list, zip(*PROBES, strict=True))
# Of several lengths, since tracing can fix a length by mistake.
_CHECKS = ["a", "C++ SH-1042 🙂", _QUESTIONS[-1], " ".join(_ANSWERS)]


def export_name(model: EmbeddingModel) -> str:
    """Return the folder name for a model's export, which changes with the model and the export format."""
    return digest(model.key, model.id, _FORMAT, repr(PROBES))[:16]


def ensure_export(model: EmbeddingModel, folder: Path) -> None:
    """Put the model's ONNX export in `folder`, unless it is already there. Workspaces share exports through a cache."""
    if is_intact(folder):
        return
    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        shared = cache / "packhouse" / "encoders" / export_name(model)
        if not is_intact(shared):
            with _appearing(shared) as draft:
                _export(model, draft)
    except (OSError, RuntimeError):  # A service account often has no home that it can write to.
        with _appearing(folder) as draft:
            _export(model, draft)
    else:
        with _appearing(folder) as draft:
            shutil.copytree(shared, draft, copy_function=_link, dirs_exist_ok=True)


@contextmanager
def _appearing(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder to fill, and then rename it to `folder`, unless another process got there first."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch:
        draft = Path(scratch) / folder.name
        draft.mkdir()
        yield draft
        for path in (*draft.iterdir(), draft):
            fsync(path)
        if folder.is_dir() and not is_intact(folder):
            shutil.rmtree(folder, ignore_errors=True)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
        fsync(folder.parent)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _export(model: EmbeddingModel, folder: Path) -> None:
    from tokenizers import Tokenizer

    log.info("Exporting %s for the reader, which is done once", model.name)
    loaded = model.load()
    checks: list[tuple[str, str | None]] = [(text, _ANSWERS[0] if model.reranks else None) for text in _CHECKS]
    if model.reranks:
        prompt, expected = None, loaded.predict(checks, activation_fn=lambda scores: scores, show_progress_bar=False)
    else:
        prompt = loaded.prompts.get("query") if model.query_prompt is None else model.query_prompt
        expected = model.encode(_CHECKS, queries=True)
        mapped_arrays.save(folder, "probes.questions", model.encode(_QUESTIONS, queries=True), np.float32)
        mapped_arrays.save(folder, "probes.answers", model.encode(_ANSWERS, queries=False), np.float32)
    (folder / PROMPT).write_bytes((prompt or "").encode())
    try:
        tokenizer = Tokenizer.from_str(loaded.tokenizer.backend_tokenizer.to_str())
        tokenizer.no_padding()
        tokenizer.enable_truncation(loaded.max_seq_length)
        tokenizer.save(str(folder / TOKENIZER), pretty=False)
        graph = _traced(model, prompt, folder)
        if not model.reranks and (_saved(_in_8_bits(graph), folder, checks) * expected).sum(1).min() > _MIN_COSINE:
            return
        drift = np.abs(_saved(graph, folder, checks).reshape(expected.shape) - expected).max()
    except OSError:
        raise
    except Exception as error:  # torch, onnx and onnxruntime have no common error.
        raise _unfit(model, first_line(error)) from error
    if not drift < _TOLERANCE:
        raise _unfit(model, f"The export's numbers differ from the model's by up to {drift:.2g}.")


def _in_8_bits(graph: Any) -> Any:
    """Quantise the weights to 8 bits, which is twice as fast. Each block of 32 has its own scale, to stay accurate."""
    logging.root.addHandler(taken := logging.NullHandler())  # or the import would turn on every library's log
    from onnxruntime.quantization import matmul_nbits_quantizer as quantizing

    logging.root.removeHandler(taken)
    quantizer = quantizing.MatMulNBitsQuantizer(
        copy.deepcopy(graph), bits=8, block_size=32, is_symmetric=True, accuracy_level=4
    )
    quantizer.process()
    return quantizer.model.model


def _saved(graph: Any, folder: Path, checks: list[tuple[str, str | None]]) -> NDArray[np.float32]:
    """Save the export, and return what the reader computes with it for the test inputs `checks`."""
    import onnx

    (folder / WEIGHTS).unlink(missing_ok=True)  # onnx would append to it
    # onnxruntime maps weights that lie in a file of their own, so that workers share the table of tokens.
    onnx.save(graph, folder / GRAPH, save_as_external_data=True, location=WEIGHTS)
    shutil.copymode(folder / GRAPH, folder / WEIGHTS)
    write_checksums(folder)
    network = OnnxModel(folder)
    return np.array([network.run(*check) for check in checks])


def _traced(model: EmbeddingModel, prompt: str | None, folder: Path) -> Any:
    import onnx
    import torch

    loaded = model.load()
    sample = loaded.preprocess([PROBES[0] if model.reranks else _ANSWERS[0]], prompt=prompt)
    constants = {name: value for name, value in sample.items() if not torch.is_tensor(value)}
    names = [name for name in ("input_ids", "token_type_ids") if name in sample]

    class WholeModel(torch.nn.Module):  # type: ignore[misc]
        """From one text's tokens to its vector or score, through the model's own pooling and further layers."""

        def __init__(self) -> None:
            super().__init__()
            self.model = loaded

        def forward(self, *tokens: Any) -> Any:
            features = dict(zip(names, tokens, strict=True), attention_mask=torch.ones_like(tokens[0]), **constants)
            if model.reranks:
                return self.model(features)["scores"].reshape(1, 1)
            return torch.nn.functional.normalize(self.model(features, task="query")["sentence_embedding"], dim=1)

    device = loaded.device  # the reader runs the export on a CPU, and tracing records the device
    with tempfile.TemporaryDirectory(dir=folder) as scratch, warnings.catch_warnings(action="ignore"), torch.no_grad():
        traced = f"{scratch}/{GRAPH}"
        try:
            torch.onnx.export(
                WholeModel().cpu().eval(),
                tuple(sample[name] for name in names),
                traced,
                input_names=names,
                dynamic_axes={name: {1: "length"} for name in names},
                opset_version=17,
                dynamo=False,  # It takes five times as long, and needs another package.
            )
        finally:
            loaded.to(device)
        return onnx.load(traced)


def _unfit(model: EmbeddingModel, cause: str) -> ConfigError:
    return ConfigError(f"{model.key}: {model.name} cannot be exported for the reader. {cause} Choose another model.")
