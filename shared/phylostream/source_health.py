"""What a source says of how it is doing."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, ConfigDict, Field, computed_field

from phylostream.messages import Message
from phylostream.plain_text import storable

MAX_TEXT = 500
MAX_GAPS = 10
GRACE = timedelta(minutes=10)  # by which a report may be late, since a poll that reads many articles takes a while
BEHIND_SECONDS = 120

SourceKind = Literal["feed", "bluesky", "folder"]
SourceState = Literal["working", "empty", "behind", "failing", "stopped"]
Line = Annotated[str, Field(max_length=MAX_TEXT), AfterValidator(storable)]


class Gap(Message):
    """A time whose posts were missed."""

    since: AwareDatetime
    until: AwareDatetime


class SourceHealth(Message):
    """A source's latest report."""

    model_config = ConfigDict(defer_build=False)  # FastAPI warns of a deferred body

    id: str = Field(pattern=r"^[\w-]{1,64}$")
    kind: SourceKind
    name: Line = Field(description="The feed's address without its secrets, the filters, or the folder")
    reported_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    next_report_at: AwareDatetime | None = None
    failing: bool = Field(default=False, description="Its last attempt failed")
    last_success_at: AwareDatetime | None = None
    last_error: Line | None = Field(default=None, description="Of the source, or of one of its pictures")
    last_error_at: AwareDatetime | None = None
    pictures: int = Field(default=0, ge=0, description="Found since it was first followed")
    last_picture_at: AwareDatetime | None = None
    entries: int | None = Field(default=None, ge=0, description="In a feed's last document")
    leads: int = Field(default=0, ge=0, description="The feeds that a list or a site leads to")
    lag_seconds: float | None = Field(default=None, ge=0, allow_inf_nan=False, description="Behind the network")
    gaps: list[Gap] = Field(default_factory=list, max_length=MAX_GAPS)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> SourceState:
        """`empty` has found no picture yet, and `stopped` is overdue with its report."""
        if datetime.now(UTC) - GRACE > (self.next_report_at or self.reported_at):
            return "stopped"
        if self.failing:
            return "failing"
        if (self.lag_seconds or 0) > BEHIND_SECONDS:
            return "behind"
        return "working" if self.pictures or self.leads else "empty"


class HealthReport(Message):
    """A record for the images topic, by which a source that talks to Kafka reports."""

    source_health: SourceHealth


class Sources(Message):
    sources: list[SourceHealth]
