"""Fetch the tokenizer that budgets are counted in. Releases share one copy of it."""

from pathlib import Path

from packhouse.config import Workspace
from packhouse.core.files import write_atomically
from packhouse.errors import ConfigError, PackhouseError
from packhouse.pipeline.embed.model import from_hub
from packhouse.release import model_files
from packhouse.release.token_counter import load_token_counter

_PROBE = (
    'Facts:\n[12] (ITEM_OF [3]) Order:10248 "Zoë" total=32.38 备注=七天 退货\n  - of  the (orders 2024-05-22T10:18Z)\n'
)


def ensure_tokenizer(workspace: Workspace) -> Path:
    name = workspace.config.packs.tokenizer
    original = _find(workspace.root / name, name)
    path = workspace.state.encoders / model_files.tokenizer_name(original)
    if not model_files.is_intact(path):
        write_atomically(path, original.read_bytes())
    try:
        count = load_token_counter(path)
    except Exception as error:  # the library raises the bare class
        raise ConfigError(f"packs.tokenizer: {name} is no tokenizer: {error}") from None
    if count([_PROBE]) < count.whole([_PROBE]):
        raise ConfigError(
            f"packs.tokenizer: {name} counts a text as more than its words, so budgets would not hold. "
            "Choose one that splits at spaces, as byte-level BPE and WordPiece tokenizers do."
        )
    return path


def _find(local: Path, name: str) -> Path:
    for path in (local, local / "tokenizer.json"):
        if path.is_file():
            return path
    try:
        return from_hub(name, "tokenizer.json")
    except Exception as error:
        raise PackhouseError(
            f"packs.tokenizer: cannot fetch the tokenizer of {name} ({type(error).__name__}). "
            "Without access to the model hub, set packs.tokenizer to the path of a tokenizer.json."
        ) from None
