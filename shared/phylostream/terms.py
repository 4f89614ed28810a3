"""The terms by which sightings are found, and what makes two captions one claim.

Both databases index the same terms, so they give the same answers in any script. A term is a short hash, so that
no word of an erased caption lingers in an index.
"""

import functools
import hashlib
import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import parse_qsl, unquote, urlencode

from phylostream.redaction import redact

NAME_PART = 3  # letters; a shorter part of an outlet's name must be the whole of it

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, in which spaces do not set words apart.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+)"
)
_ACCENTS = re.compile(
    "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0640\ufe00-\ufe0f]"
)  # and Hebrew and Arabic vowel marks
_URL = re.compile(r"(?i)https?://\S+")
_BARE_URL = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?/\S*")
_TRACKING = re.compile(r"utm_.*|fbclid|gclid")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])")  # as in #HurricaneSandy
_QUOTING = re.compile(r"(?i)\b(?:RT|MT|via)\b\s*(?=@)|@[\w.]+")


def of_sighting(text: str | None, source: str | None, page_url: str | None, image_url: str | None) -> list[str]:
    urls = [*filter(None, [page_url, image_url]), *_URL.findall(text or "")]
    said = " ".join([_URL.sub(" ", text or ""), source or "", *(_address(url).partition("/")[0] for url in urls)])
    words = [word for spelling in {said, _WORD_BREAK.sub(" ", said)} for word in _words(spelling, every_letter=True)]
    name = _fold(source or "")
    terms = [*words, *(f"url {_address(url)}" for url in urls), f"name {name}", *_name_parts(name)]
    return sorted(set(map(_hashed, terms)))


def of_query(words: str | None, source: str | None) -> list[str]:
    """The terms that a sighting must all have."""
    terms: list[str] = []
    for part in (words or "").split():
        if _URL.match(part) or _BARE_URL.fullmatch(part):
            address = _address(part)
            terms += [f"url {address}"] if "/" in address else _words(address)  # a site's own finds all its pages
        else:
            terms += _words(part)
    if name := _fold(source or "").strip():
        parts = _name_parts(name)  # every second one still overlaps the next, and halves the work
        terms += parts[::2] + parts[-1:] or [f"name {name}"]
    return sorted(set(map(_hashed, terms)))


def claim_of(caption: str) -> str:
    """What is left of a caption without links, mentions, punctuation and case. It is empty if it says nothing."""
    return " ".join(_plain(_QUOTING.sub(" ", _URL.sub(" ", caption))).split())


def _words(text: str, *, every_letter: bool = False) -> Iterator[str]:
    """Text with no spaces is found by its pairs of letters, or by one letter."""
    for number, run in enumerate(_UNSPACED.split(_plain(text))):
        if number % 2 == 0:
            yield from run.split()
        else:
            yield from _runs_of(2, run)
            yield from run if every_letter or len(run) == 1 else ()


def _name_parts(name: str) -> list[str]:
    return [f"part {part}" for part in _runs_of(NAME_PART, name)]


def _runs_of(length: int, text: str) -> list[str]:
    return [text[start : start + length] for start in range(len(text) - length + 1)]


def _address(url: str) -> str:
    """One spelling for the many that lead to a page."""
    location, _, query = redact(url).partition("#")[0].partition("?")
    host, _, path = location.rpartition("://")[2].partition("/")
    kept = urlencode([pair for pair in parse_qsl(query) if not _TRACKING.fullmatch(pair[0])])
    rest = unquote(path).rstrip("/") + (f"?{kept}" if kept else "")
    return host.lower().removeprefix("www.") + (f"/{rest}" if rest else "")


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))


def _plain(text: str) -> str:
    return "".join(map(_letter_or_space, _fold(text)))


@functools.lru_cache(maxsize=2**14)
def _letter_or_space(character: str) -> str:
    """`\\w` would break a word at each vowel sign of an Indic script."""
    return character if unicodedata.category(character)[0] in "LMN" else " "


@functools.lru_cache(maxsize=2**14)
def _hashed(term: str) -> str:
    return hashlib.blake2b(term.encode(), digest_size=5).hexdigest()
