"""Count tokens word by word, so that the counts of a text's pieces add up to the count of the whole."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

# A space after something that is not white space starts a new token, whatever comes before and after it.
words = re.compile(r"\s*+(?:\S++(?:[^\S ]\s*+)?)++|\s++").findall
_REMEMBERED = 500_000


class TokenCounter:
    def __init__(self, path: Path) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(path))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._known: dict[str, int] = {}
        # Most distinct words differ only in their digits. Where those cost the same, one count serves them all.
        samples = [f"{number:0{width}}" for width in (1, 2, 3) for number in range(10**width)]
        splitter = self._tokenizer.pre_tokenizer
        pieces = [piece for piece, _ in splitter.pre_tokenize_str("a1234b-5.6")] if splitter else []
        alike = pieces == ["a", "123", "4", "b", "-", "5", ".", "6"] and set(self.whole(samples)) == {1}
        self._digits = bytes.maketrans(b"123456789", b"0" * 9) if alike else None

    def __call__(self, texts: Sequence[str]) -> list[int]:
        shapes = [text.encode().translate(self._digits) for text in texts]
        distinct = list(set(shapes))
        counts = dict(zip(distinct, self._by_word([shape.decode() for shape in distinct]), strict=True))
        return list(map(counts.__getitem__, shapes))

    def _by_word(self, texts: Sequence[str]) -> list[int]:
        split = list(map(words, texts))
        known = self._known = self._known if len(self._known) < _REMEMBERED else {}
        new = [word for word in set(chain.from_iterable(split)) if word not in known]
        known.update(zip(new, self.whole(new), strict=True))
        return [sum(map(known.__getitem__, text)) for text in split]

    def whole(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)))


_counters: dict[str, TokenCounter] = {}


def load_token_counter(path: Path) -> TokenCounter:
    """Load a tokenizer once for each process, since that takes a second and much memory. Its name is its digest."""
    if path.name not in _counters:
        _counters[path.name] = TokenCounter(path)
    return _counters[path.name]
