"""Progress bars and trees for a terminal."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from phylostream.messages import Analysis, Group, Image
from phylostream.phylogeny.appraisal import Appraisal, appraise
from phylostream.phylogeny.narration import UNSEEN, is_stray, is_sure, sentence, shown_parents
from phylostream_services.cli.link_display import composite_lines

REDRAW_SECONDS = 0.1
MAX_LONE_NAMES = 10


@contextlib.contextmanager
def progress_bars(*, shown: bool = True) -> Iterator[Callable[[str, int, int], None]]:
    """A function that takes a step's name and how many of how many are done, and draws a bar on standard error."""
    if not shown:
        yield lambda step, done, total: None
        return
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    tasks: dict[str, TaskID] = {}
    drawn = 0.0

    def advance(step: str, done: int, total: int) -> None:
        nonlocal drawn
        if step not in tasks:
            tasks[step] = bars.add_task(step, total=total)
        bars.update(tasks[step], completed=done)
        if time.monotonic() > drawn + REDRAW_SECONDS:
            bars.refresh()
            drawn = time.monotonic()

    # Drawn by the caller rather than by a thread, because workers are forked while it is shown.
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False) as bars:
        yield advance


def print_analysis(analysis: Analysis) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # so that no name is folded in a file or a pipe
    families = [group for group in analysis.groups if len(group.images) > 1]
    alone = [group.images[0] for group in analysis.groups if len(group.images) == 1]
    for number, group in enumerate(families, 1):
        console.print(_tree(group, f"Group {number}: {len(group.images)} versions"), "")
    if alone:
        console.print(Text(f"No other version found: {len(alone)}", "bold"))
        for image in alone[:MAX_LONE_NAMES]:
            console.print(Text("  ") + _names(image))
        if len(alone) > MAX_LONE_NAMES:
            console.print(Text(f"  and {len(alone) - MAX_LONE_NAMES} more, which --json lists", "dim"))
    if lines := list(composite_lines(analysis)):
        console.print(Text("\nComposites", "bold"))
        for line in lines:
            console.print(Text(f"  {_printable(line)}"))
    if analysis.rejected:
        console.print(Text(f"Rejected: {len(analysis.rejected)}", "bold red"))
        for rejection in analysis.rejected:
            console.print(Text(f"  {_printable(rejection.source)}: {rejection.reason}"))
    if not analysis.groups and not analysis.rejected:
        console.print("There are no files there.")


def _tree(group: Group, title: str) -> Tree:
    images, tree = {image.id: image for image in group.images}, Tree(Text(title, "bold"), guide_style="dim")
    appraisal, parents = appraise(images), shown_parents(images)
    branches = {image.id: Tree(_label(image, images, appraisal)) for image in group.images}
    if UNSEEN in parents.values():
        branches[UNSEEN] = tree.add(Text(UNSEEN, "italic"))
    for image_id, parent in parents.items():
        (branches[parent] if parent else tree).children.append(branches[image_id])
    return tree


def _label(image: Image, images: Mapping[str, Image], appraisal: Appraisal) -> Text:
    label = _names(image)
    if image.id in appraisal.doctored:
        label.append("  [doctored]", "bold red")
    elif image.id == appraisal.cleanest:
        label.append("  [cleanest]", "bold")
    # The published dissimilarity gives no confidences, and its root is simply the top of its tree.
    is_claimed = is_sure(image) or image.confidence is None
    if image.confidence is not None and not is_stray(image) and (image.parent or is_claimed):
        label.append(f"  {min(image.confidence, 0.99):.0%}", "green" if is_claimed else "yellow")
    if not image.parent:
        return label.append("  the least-edited copy" if is_claimed else "  may not be the original", "dim")
    beside = _printable(images[image.parent].sightings[0].source) if is_stray(image) else "the one above"
    words = sentence(image) or ""
    return label.append(f"  {words}" if is_claimed or not words else f"  beside {beside}: {words}", "dim")


def _names(image: Image) -> Text:
    return Text(" = ".join(_printable(sighting.source) for sighting in image.sightings))


def _printable(name: str | None) -> str:
    """A file name that cannot give orders to the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name or "")
