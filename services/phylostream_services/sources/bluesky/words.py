"""Find whole words in text of any script, in any case, and however its accents are encoded."""

import re
import unicodedata
from collections.abc import Sequence

# Scripts that put no spaces between words, or none before a word's endings.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff]")


class Words:
    def __init__(self, words: Sequence[str]) -> None:
        self._words = [folded for word in words if (folded := _fold(word))]

    def occur_in(self, text: str) -> bool:
        """With no words, any text will do."""
        if not self._words:
            return True
        text = _fold(text)
        return any(
            not _continues(text[match.start() - 1 : match.start()], word[0])
            and not _continues(word[-1], text[match.start() + len(word) : match.start() + len(word) + 1])
            for word in self._words
            if word in text
            for match in re.finditer(f"(?={re.escape(word)})", text)
        )


def _fold(text: str) -> str:
    # Variation selectors count as marks, and would join a word to the emoji before it.
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\ufe0f", "").split())


def _continues(before: str, after: str) -> bool:
    """Whether two characters side by side are parts of one word."""
    return all(
        each and unicodedata.category(each)[0] in "LMN" and not _UNSPACED.match(each) for each in (before, after)
    )
