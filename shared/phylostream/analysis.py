"""Groups and trees for files, with no service and nothing kept."""

import contextlib
import dbm.dumb
import functools
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Literal

from phylostream.detection.detector import DEFAULT_THRESHOLD, Densities
from phylostream.detection.grouping import Grouping
from phylostream.errors import PhylostreamError, RejectedError
from phylostream.features.extraction import Features, extract
from phylostream.geometry import Member
from phylostream.imaging.decoding import image_id
from phylostream.imaging.files import find_files, read_file
from phylostream.messages import Analysis, Group, Image, Rejection, Sighting
from phylostream.phylogeny.appraisal import appraise
from phylostream.phylogeny.lineage import DecodedImages, Lineage, Placement
from phylostream.phylogeny.published import published_tree
from phylostream.tuning import tune_process

Trees = int | Literal["auto"]
Dissimilarity = Literal["learned", "published"]
Progress = Callable[[str, int, int], None]  # the step's name, and how many of how many images it has done
Mapper = Callable[..., Iterator[Any]]

MAX_BATCH = 16  # images sent to a worker at once; more saves messages, and leaves a core idle at the end


def analyze(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    trees: Trees = 1,
    dissimilarity: Dissimilarity = "learned",
    threshold: float = DEFAULT_THRESHOLD,
    densities: Densities | None = None,
    workers: int = 1,
    progress: Progress = lambda step, done, total: None,
) -> Analysis:
    """Sort files and folders into groups of copies, and build each group's tree, or a forest of `trees`.

    Images arrive in the order given, a folder's by name, and the result is the one that the service would reach.
    It is the same for any number of `workers`, which are processes. OpenCV and BLAS are left on one thread.
    """
    if trees != "auto" and trees < 1:
        raise PhylostreamError(f"the number of trees must be 1 or more, or auto, not {trees}")
    if trees == "auto" and dissimilarity == "published":
        raise PhylostreamError("the published dissimilarity cannot choose the number of trees; give a number")
    tune_process()
    files, rejected = identify([paths] if isinstance(paths, str | os.PathLike) else paths)
    with _workers(min(workers, len(files))) as run:
        with tempfile.TemporaryDirectory() as folder, dbm.dumb.open(Path(folder, "features"), "n") as shelf:
            grouping = Grouping(threshold=threshold, densities=densities, shelf=shelf)
            batch = min(MAX_BATCH, 1 + len(files) // (16 * workers))
            described = run(_describe, [copies[0] for copies in files.values()], chunksize=batch)
            for done, ((identity, copies), outcome) in enumerate(zip(files.items(), described, strict=True), 1):
                if isinstance(outcome, RejectedError):
                    rejected += [_rejection(path, outcome) for path in copies]
                else:
                    grouping.add(identity, Features.from_bytes(outcome))
                progress("Finding copies", done, len(files))
        build = functools.partial(_build_tree, trees=trees, dissimilarity=dissimilarity)
        placements = _place(list(grouping.groups.values()), files, functools.partial(run, build), progress)
    groups = [_group(group_id, grouping, placements, files) for group_id in grouping.groups]
    return Analysis(groups=sorted(groups, key=lambda group: -len(group.images)), rejected=rejected)


def identify(paths: Iterable[str | os.PathLike[str]]) -> tuple[dict[str, list[Path]], list[Rejection]]:
    """The files that hold each image id, and those that cannot be read."""
    files: dict[str, list[Path]] = {}
    rejected = []
    for path in find_files(paths):
        try:
            files.setdefault(image_id(read_file(path)), []).append(path)
        except RejectedError as error:
            rejected.append(_rejection(path, error))
    return files, rejected


@contextlib.contextmanager
def _workers(count: int) -> Iterator[Mapper]:
    """A `map` that runs on this many processes."""
    if count <= 1:
        yield lambda function, *arguments, chunksize=1: map(function, *arguments)
        return
    # A forked worker need not import everything again, but only Linux forks safely.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(count, context, initializer=tune_process)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _describe(path: Path) -> bytes | RejectedError:
    try:
        return extract(read_file(path)).to_bytes()
    except RejectedError as error:
        return error


def _place(
    groups: list[list[Member]], files: dict[str, list[Path]], build: Mapper, progress: Progress
) -> dict[str, Placement]:
    """Every image's place in its tree. The largest groups start first, so that the workers finish together."""
    placements = {members[0].image_id: Placement(None, None, None) for members in groups if len(members) == 1}
    families = sorted((members for members in groups if len(members) > 1), key=len, reverse=True)
    paths = [{member.image_id: files[member.image_id][0] for member in members} for members in families]
    total = sum(map(len, groups))
    progress("Building trees", len(placements), total)
    for tree in build(families, paths):
        placements |= tree
        progress("Building trees", len(placements), total)
    return placements


def _build_tree(
    members: list[Member], paths: dict[str, Path], trees: Trees, dissimilarity: Dissimilarity
) -> dict[str, Placement]:
    if dissimilarity == "published" and trees != "auto":
        return published_tree({identity: read_file(path) for identity, path in paths.items()}, trees)
    lineage = Lineage(DecodedImages(lambda identity: read_file(paths[identity])))
    lineage.extend(members)
    return dict(lineage.placements) if trees == 1 else lineage.forest(trees)


def _group(group_id: str, grouping: Grouping, placements: dict[str, Placement], files: dict[str, list[Path]]) -> Group:
    images = [
        Image(
            id=member.image_id,
            **vars(placements[member.image_id]),
            donors=[donation.listed() for donation in grouping.donors(member.image_id)],
            sightings=[Sighting(source=str(path)) for path in files[member.image_id]],
        )
        for member in grouping.groups[group_id]
    ]
    revision = sum(len(image.sightings) for image in images)
    appraisal = appraise({image.id: image for image in images})
    return Group(id=group_id, revision=revision, images=images, **vars(appraisal), used_in=grouping.uses(group_id))


def _rejection(path: Path, error: RejectedError) -> Rejection:
    return Rejection(source=str(path), code=error.code, reason=error.reason)
