"""An alert as a person reads it."""

from phylostream.alert_messages import Alert, Finding
from phylostream.plain_text import printable

TITLES = {
    "watched": "A watched picture was seen",
    "taking_off": "A picture is taking off",
    "resurfaced": "An old picture is back",
    "doctored": "A picture was altered",
    "test": "A test",
}
FINDINGS_SHOWN = 8
QUOTED_LENGTH = 160

# Chat services read mentions, links and markup out of these. Each gets a look-alike, or a zero-width space after it.
_INERT = str.maketrans({"@": "@\u200b", "<": "\u2039", ">": "\u203a", "[": "(", "]": ")", "`": "'", "\\": "\u29f5"})


def title(alert: Alert) -> str:
    more = f", and {len(alert.data.others)} more" if alert.data.others else ""
    return f"Phylostream: {TITLES[alert.type.split('.')[2]]}{more}"


def body(alert: Alert) -> str:
    findings = [alert.data, *alert.data.others]
    unshown = [f"And {len(findings) - FINDINGS_SHOWN} more."] if len(findings) > FINDINGS_SHOWN else []
    return "\n\n".join([*map(_paragraph, findings[:FINDINGS_SHOWN]), *unshown])


def inert(text: str) -> str:
    """A stranger's words on one line, unable to mention anyone or to pass for our own link."""
    line = " ".join(printable(text).split())
    line = line if len(line) <= QUOTED_LENGTH else line[: QUOTED_LENGTH - 1] + "…"
    return line.translate(_INERT).replace("://", ":\u200b//")


def _paragraph(finding: Finding) -> str:
    lines = [finding.summary]
    if sighting := finding.sighting:
        caption = f": “{inert(sighting.text)}”" if sighting.text else ""
        lines.append(
            f"{'Latest from' if finding.count > 1 else 'From'} {inert(sighting.source or 'an unnamed source')}{caption}"
        )
    return "\n".join([*lines, finding.url])
