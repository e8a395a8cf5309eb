"""Score small entailment models, run through ONNX, on the paraphrases that `verify` is tested with.

Each model is given the right sentence of the passage, so this is the best that it could do inside `verify`.
"""

import tempfile
import time
from pathlib import Path

import click
import onnxruntime
import torch
from ruamel.yaml import YAML
from transformers import AutoModelForSequenceClassification, AutoTokenizer

_PAIRS = Path(__file__).parent.parent / "tests" / "verify" / "prose.yml"
_MODELS = ("cross-encoder/nli-MiniLM2-L6-H768", "cross-encoder/nli-deberta-v3-xsmall")
_INPUTS = ["input_ids", "attention_mask"]


def _score(name: str, rows: list[list[str]], file: Path) -> str:
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSequenceClassification.from_pretrained(name)
    sample = tokenizer(rows[0][2], rows[0][0], return_tensors="pt")
    axes = {one: {1: "tokens"} for one in _INPUTS}
    arguments = tuple(sample[one] for one in _INPUTS)
    torch.onnx.export(model.eval(), arguments, file, input_names=_INPUTS, dynamic_axes=axes, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)

    def contradicts(premise: str, claim: str) -> bool:
        encoded = tokenizer(premise, claim, return_tensors="np")
        scores = session.run(None, {one: encoded[one] for one in _INPUTS})[0][0]
        return bool(model.config.id2label[int(scores.argmax())] == "contradiction")

    start = time.process_time()
    flagged, caught = (sum(contradicts(row[2], row[side]) for row in rows) for side in (0, 1))
    each = 1000 * (time.process_time() - start) / (2 * len(rows))
    size = file.stat().st_size / 2**20
    return f"{name}: caught {caught} and flagged {flagged} of {len(rows)}, {each:.0f} ms a sentence, {size:.0f} MB"


@click.command(help=__doc__)
@click.argument("models", nargs=-1)
def main(models: tuple[str, ...]) -> None:
    torch.set_num_threads(1)
    rows = [row for packs in YAML(typ="safe").load(_PAIRS).values() for own in packs.values() for row in own]
    with tempfile.TemporaryDirectory() as folder:
        for name in models or _MODELS:
            click.echo(_score(name, rows, Path(folder) / "model.onnx"))


if __name__ == "__main__":
    main()
