"""What people do and assert. It is kept apart from what the pixels say."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from phylostream.plain_text import storable

Kind = Literal[
    "parent", "root", "join", "detach", "confirm_donor", "reject_donor", "verdict", "note", "graphic", "takedown"
]
Verdict = Literal["authentic", "miscaptioned", "doctored", "ai_generated", "staged", "satire", "unverified"]

MAX_NOTE, MAX_CAPTION, MAX_IMAGES = 2000, 10_000, 10_000

_SUBJECT = {"group_id", "image_id"}
# The fields that each kind needs, and those that it may have besides. Any may have a `reason`.
_FIELDS: dict[Kind, tuple[set[str], set[str]]] = {
    "parent": ({"image_id", "parent_id"}, set()),
    "root": ({"image_id"}, set()),
    "join": ({"group_id", "other_group_id"}, set()),
    "detach": ({"image_ids"}, {"group_id"}),
    "confirm_donor": ({"image_id", "donor_id"}, set()),
    "reject_donor": ({"image_id", "donor_id"}, set()),
    "verdict": ({"verdict"}, _SUBJECT | {"caption", "note", "url"}),
    "note": ({"note"}, _SUBJECT | {"caption", "url"}),
    "graphic": ({"group_id"}, set()),
    "takedown": (set(), _SUBJECT),
}


def _clean(value: Any) -> Any:
    return storable(value).strip() or None if isinstance(value, str) else value


def _id(text: str) -> str:
    if len(text) != 64 or set(text.lower()) - set("0123456789abcdef"):
        raise ValueError("an id is 64 hexadecimal digits")
    return text.lower()


def _web_address(text: str) -> str:
    if not text.lower().startswith(("http://", "https://")):
        raise ValueError("a link starts with https:// or http://")
    return text


Id = Annotated[str, AfterValidator(_id)]
Words = Annotated[Annotated[str, Field(max_length=MAX_NOTE)] | None, BeforeValidator(_clean)]
Caption = Annotated[Annotated[str, Field(max_length=MAX_CAPTION)] | None, BeforeValidator(_clean)]
Link = Annotated[
    Annotated[str, Field(max_length=MAX_NOTE), AfterValidator(_web_address)] | None, BeforeValidator(_clean)
]


class _Particulars(BaseModel):
    model_config = ConfigDict(defer_build=True)

    group_id: Id | None = Field(default=None, description="The picture")
    image_id: Id | None = Field(default=None, description="The version, if it is about one")
    image_ids: list[Id] | None = Field(default=None, min_length=1, max_length=MAX_IMAGES)
    parent_id: Id | None = None
    other_group_id: Id | None = Field(default=None, description="The group that is joined, or that a detach made")
    donor_id: Id | None = None
    caption: Caption = Field(default=None, description="The claim that a verdict or a note is about")
    verdict: Verdict | None = None
    note: Words = None
    url: Link = Field(default=None, description="The published check")
    reason: Words = None


class Proposal(_Particulars):
    """A decision that is asked for."""

    model_config = ConfigDict(extra="forbid", defer_build=False)  # FastAPI needs it built

    kind: Kind

    @model_validator(mode="after")
    def _has_its_fields(self) -> Self:
        given = self.model_dump(exclude_none=True).keys() - {"kind", "reason"}
        needed, optional = _FIELDS[self.kind]
        if missing := needed - given:
            raise ValueError(f"a {self.kind} decision needs {' and '.join(sorted(missing))}")
        if unwanted := given - needed - optional:
            raise ValueError(f"a {self.kind} decision takes no {' or '.join(sorted(unwanted))}")
        if optional >= _SUBJECT and len(given & _SUBJECT) != 1:
            raise ValueError(f"a {self.kind} decision is about either a group_id or an image_id")
        return self


class Decision(_Particulars):
    """An entry in the log of decisions. Undoing one is another."""

    id: int
    kind: str = Field(description="One of a proposal's kinds, `remove_sighting` or `undo`; later releases add others")
    actor: str | None = Field(description="The name of its token, or the user whom a sign-in proxy named")
    time: datetime | None = Field(description="Null for a detach from before there was a log")
    undoes: int | None = None
    undone_by: int | None = None
