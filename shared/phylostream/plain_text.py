"""Keep users' text from breaking a database, or giving orders to a terminal or a spreadsheet."""

import re

# Control characters other than tabs and line ends, line separators, and the overrides of writing direction.
_ORDERS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which PostgreSQL and UTF-8 cannot hold."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def printable(text: str) -> str:
    """One line, with a space for each character that could give an order."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def escape_controls(text: str) -> str:
    """Spell them as JSON does, so that a line of JSON stays the same document."""
    return _ORDERS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
