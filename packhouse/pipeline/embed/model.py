"""Finding and loading the configured sentence-transformers model."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from packhouse.config import Workspace
from packhouse.core.files import digest, file_digest, file_signature
from packhouse.errors import ConfigError, PackhouseError

log = logging.getLogger(__name__)

# Room for the longest passage with its title and headings. Attention's cost grows with the square of the length.
MAX_TOKENS = 1024

Key = Literal["embedding.model", "search.reranker"]


@dataclass(frozen=True)
class EmbeddingModel:
    """A sentence-transformers model that has been found on disk, with its prompts."""

    key: Key
    name: str
    folder: Path
    revision: str | None
    """The hub's commit, or None for a folder of the user's own."""
    query_prompt: str | None
    document_prompt: str | None
    id: str
    """A hash that changes whenever the same text would get a different vector."""

    @classmethod
    def of(cls, workspace: Workspace) -> "EmbeddingModel | None":
        """Find or download the workspace's embedding model. Returns None with `embedding: none`."""
        settings = workspace.config.embedding
        prompts = settings.query_prompt, settings.document_prompt
        return cls._find(workspace, "embedding.model", settings.model, prompts) if settings.model else None

    @classmethod
    def reranker_of(cls, workspace: Workspace) -> "EmbeddingModel | None":
        """Find or download the workspace's reranker, if it has one."""
        name = workspace.config.search.reranker
        return cls._find(workspace, "search.reranker", name, (None, None)) if name else None

    @classmethod
    def _find(
        cls, workspace: Workspace, key: Key, name: str, prompts: tuple[str | None, str | None]
    ) -> "EmbeddingModel":
        folder, revision = workspace.root / Path(name).expanduser(), None
        if folder.is_dir():
            version = _content(folder)
        else:
            name = name if "/" in name else f"sentence-transformers/{name}"
            try:
                folder = from_hub(name, "config.json").parent
            except Exception as error:
                cause = f"There is no folder {folder}, and the hub said: {first_line(error)}"
                raise _unavailable(key, name, cause) from error
            version = revision = folder.name
        return cls(key, name, folder, revision, *prompts, digest(version, repr(prompts), str(MAX_TOKENS)))

    @property
    def reranks(self) -> bool:
        """Whether this is the reranker, and not the embedding model."""
        return self.key == "search.reranker"

    def load(self) -> Any:
        """Load the model with sentence-transformers."""
        return _load(self)

    def encode(self, texts: list[str], *, queries: bool) -> NDArray[np.float32]:
        """Embed one batch."""
        from packhouse.pipeline.embed.cpu_kernels import OneDnnLinear

        encode = self.load().encode_query if queries else self.load().encode_document
        prompt = self.query_prompt if queries else self.document_prompt
        with OneDnnLinear(), _on_the_device():
            vectors = encode(
                texts, prompt=prompt, batch_size=len(texts), normalize_embeddings=True, show_progress_bar=False
            )
        return np.asarray(vectors, np.float32)


def _content(folder: Path) -> str:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    return digest(*(_file_digest(path, file_signature(path)) for path in files))


@lru_cache(maxsize=256)
def _file_digest(path: Path, version: tuple[int, ...]) -> str:
    return file_digest(path)


def from_hub(name: str, file: str) -> Path:
    """Return a model file from Hugging Face's cache, downloading it if needed. Its errors share no base class."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, file)
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))


@lru_cache(maxsize=1)
def _load(model: EmbeddingModel) -> Any:
    log.info("Loading the model %s", model.name)
    from sentence_transformers import CrossEncoder, SentenceTransformer
    from sentence_transformers.util import get_device_name
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    kind = CrossEncoder if model.reranks else SentenceTransformer
    # It moves to the GPU afterwards, so that a GPU's failure is not taken for the model's or the network's.
    options = {"revision": model.revision, "device": "cpu", "model_kwargs": {"dtype": "float32"}}
    try:
        loaded = kind(str(model.folder), local_files_only=True, **options)
    except Exception as error:
        if model.revision is None:
            raise ConfigError(
                f"{model.key}: {model.folder} holds no model that sentence-transformers can load: "
                f"{first_line(error)} Name a folder written by {kind.__name__}.save."
            ) from error
        log.info("Downloading %s", model.name)
        try:
            loaded = kind(model.name, **options)
        except Exception as failure:
            raise _unavailable(model.key, model.name, first_line(failure)) from failure
    loaded.max_seq_length = min(loaded.max_seq_length or MAX_TOKENS, MAX_TOKENS)
    with _on_the_device():
        return loaded.to(get_device_name()).eval()


@contextmanager
def _on_the_device() -> Iterator[None]:
    import torch

    try:
        yield
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
        raise PackhouseError(
            f"Embedding failed on the GPU: {first_line(error)} The next build goes on from here. To use the CPU, set "
            "CUDA_VISIBLE_DEVICES to nothing."
        ) from error


def _unavailable(key: Key, name: str, cause: str) -> PackhouseError:
    without = "set `embedding: none` to search by keywords alone" if key == "embedding.model" else "remove the key"
    return PackhouseError(
        f"{key}: {name} cannot be fetched. {cause} Check the name and the network, name a folder that holds the "
        f"model, or {without}."
    )


def first_line(error: Exception) -> str:
    """Return the first line of an error's message, ending in a full stop."""
    return str(error).strip().partition("\n")[0].rstrip(".") + "."
