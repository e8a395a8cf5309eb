"""Running a model's ONNX export, without torch."""

import string
import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from packhouse.release import model_files

GRAPH, WEIGHTS, TOKENIZER, PROMPT = "encoder.onnx", "encoder.weights", "tokenizer.json", "prompt.txt"

# Full-width letters and digits, which a Chinese keyboard types and models have seldom seen.
_NARROW = {ord(plain) + 0xFEE0: plain for plain in string.ascii_letters + string.digits} | {0x3000: " "}

_loading = threading.Lock()


class OnnxModel:
    """An exported model with its tokenizer."""

    def __init__(self, folder: Path) -> None:
        model_files.require_intact(folder)
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # The reader has a worker for each core. Questions take one core in turn, or they would crowd the packs out.
        options.intra_op_num_threads, self._turn = 1, threading.Lock()
        self._session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._prompt = (folder / PROMPT).read_bytes().decode()
        self._inputs = [given.name for given in self._session.get_inputs()]

    def run(self, query: str, passage: str | None = None) -> NDArray[np.float32]:
        """Return the query's vector or, for a cross-encoder, the passage's score."""
        # JSON can carry half a surrogate pair, which the tokenizer refuses.
        text = (self._prompt + query.translate(_NARROW)).encode(errors="replace").decode()
        tokens = self._tokenizer.encode(text, passage)
        known = {"input_ids": tokens.ids, "token_type_ids": tokens.type_ids}
        inputs = {name: np.array([known[name]], np.int64) for name in self._inputs}
        with self._turn:
            return np.asarray(self._session.run(None, inputs)[0][0])


def shared_encoder(folder: Path) -> OnnxModel:
    """Return the model in `folder`, loading it once per process for all releases and threads."""
    with _loading:
        return _load(folder)


# Two, so that the old and the new model both answer while a reader changes releases.
_load = lru_cache(maxsize=2)(OnnxModel)
