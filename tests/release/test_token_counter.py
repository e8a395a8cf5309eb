from hypothesis import given, settings
from hypothesis import strategies as st

from packhouse.release import rendering
from packhouse.release.token_counter import load_token_counter
from tests.support import count_tokens, tokenizer_file

PIECES = [*" \n\t\u3000\xa0/'s=:;.[]<|>0123456789²１", "  ", "七天", "Refund", "é", "🙂", "<|reserved_200000|>", "\r\n"]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=25).map("".join))
def test_counting_by_words_gives_the_count_of_the_whole(text):
    count = load_token_counter(tokenizer_file())
    assert count([rendering.escape_text(text)]) == [count_tokens(rendering.escape_text(text))]
