"""`phylostream decide …`, `decisions` and `undo`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phylostream_services.cli.calling import Reason, ask, id_of, picture_of, print_line
from phylostream_services.cli.flags import with_flags
from phylostream_services.settings import HttpSettings

if TYPE_CHECKING:
    from phylostream.client import HttpClient

Image = Annotated[str, typer.Argument(help="An image's id, or the file itself.")]
Picture = Annotated[str, typer.Argument(help="A group's id, or the file of any of its images.")]
OneVersion = Annotated[bool, typer.Option("--version-only", help="It is about this image, and not its whole picture.")]
Caption = Annotated[str | None, typer.Option(help="It is about this caption.")]
Check = Annotated[str | None, typer.Option("--link", help="The published check.", metavar="URL")]


def parent(image: Image, parent: Image, settings: HttpSettings, reason: Reason = None) -> None:
    """Set a version's parent."""
    propose(settings, kind="parent", image_id=id_of(image), parent_id=id_of(parent), reason=reason)


def root(image: Image, settings: HttpSettings, reason: Reason = None) -> None:
    """Make a version the root of its tree."""
    propose(settings, kind="root", image_id=id_of(image), reason=reason)


def join(picture: Picture, other: Picture, settings: HttpSettings, reason: Reason = None) -> None:
    """Merge the second group into the first."""
    propose(
        settings,
        kind="join",
        group_id=picture_of(settings, picture),
        other_group_id=picture_of(settings, other),
        reason=reason,
    )


def donor(
    image: Image,
    donor: Image,
    settings: HttpSettings,
    confirm: Annotated[bool, typer.Option("--confirm/--reject", help="Whether the donor gave a part.")],
    reason: Reason = None,
) -> None:
    """Confirm or reject that a composite was made from another picture."""
    kind = "confirm_donor" if confirm else "reject_donor"
    propose(settings, kind=kind, image_id=id_of(image), donor_id=id_of(donor), reason=reason)


def verdict(
    picture: Picture,
    verdict: Annotated[
        str, typer.Argument(help="authentic, miscaptioned, doctored, ai_generated, staged, satire or unverified.")
    ],
    settings: HttpSettings,
    version_only: OneVersion = False,
    caption: Caption = None,
    note: Annotated[str | None, typer.Option(help="What was found.")] = None,
    link: Check = None,
    reason: Reason = None,
) -> None:
    """Record a verdict on a picture, a version or a caption."""
    subject = _subject(settings, picture, version_only) | {"caption": caption}
    name = verdict.lower().replace("-", "_")
    propose(settings, kind="verdict", **subject, verdict=name, note=note, url=link, reason=reason)


def note(
    picture: Picture,
    text: str,
    settings: HttpSettings,
    version_only: OneVersion = False,
    caption: Caption = None,
    link: Check = None,
) -> None:
    """Leave a note on a picture, a version or a caption."""
    subject = _subject(settings, picture, version_only) | {"caption": caption}
    propose(settings, kind="note", **subject, note=text, url=link)


def graphic(picture: Picture, settings: HttpSettings, reason: Reason = None) -> None:
    """Mark a picture as graphic, so that the page blurs it until it is clicked."""
    propose(settings, kind="graphic", group_id=picture_of(settings, picture), reason=reason)


def decisions(
    settings: HttpSettings, group: Annotated[str | None, typer.Option(help="Only those about this group.")] = None
) -> None:
    """Print the log of decisions, oldest first, one line of JSON each."""

    async def print_all(client: "HttpClient") -> None:
        async for decision in client.decisions(group):
            print_line(decision)

    ask(settings, print_all)


def undo(decision_id: int, settings: HttpSettings, reason: Reason = None) -> None:
    """Undo a decision."""
    print_line(ask(settings, lambda client: client.undo(decision_id, reason)))


def _subject(settings: HttpSettings, picture: str, version_only: bool) -> dict[str, str]:
    return {"image_id": id_of(picture)} if version_only else {"group_id": picture_of(settings, picture)}


def propose(settings: HttpSettings, **fields: Any) -> None:
    print_line(ask(settings, lambda client: client.decide(**fields)))


decide = typer.Typer(help="Correct a tree, or record a verdict. Each prints its decision.", no_args_is_help=True)
_COMMANDS: list[Callable[..., None]] = [verdict, note, graphic, parent, root, join, donor]
for command in _COMMANDS:
    decide.command()(with_flags(command))
