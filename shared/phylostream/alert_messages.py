"""The documents of alerts: a rule, and what its destination is sent."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from phylostream.messages import Message, Sighting, Text

Occasion = Literal["watched", "taking_off", "resurfaced", "doctored"]


class NewAlertRule(Message):
    """Whom to tell of what."""

    model_config = ConfigDict(extra="forbid", defer_build=False)  # FastAPI warns of a deferred body

    when: Occasion
    to: str = Field(max_length=4000, description="An http(s) URL for a signed webhook, or any URL of Apprise's")
    name: Text = Field(default=None, max_length=200, description="To tell it from the others, since `to` is hidden")
    monitor_url: str | None = Field(
        default=None,
        pattern=r"^https?://[^\s#?()<>]+$",
        max_length=500,
        description="Where messages link to; by default, the address at which this request arrived",
    )


class AlertRule(Message):
    """A rule, without its secrets."""

    id: str
    when: Occasion
    to: str = Field(description="The destination's kind or host, and nothing more of it")
    name: str | None
    created_at: datetime
    waiting: int = Field(default=0, description="Alerts that are still to be delivered")
    last_delivered_at: datetime | None = None
    last_error: str | None = Field(default=None, description="Why the last attempt failed, if it did")
    secret: str | None = Field(default=None, description="Signs a webhook. Given once, when the rule is made")


class AlertRules(Message):
    alerts: list[AlertRule]


class Finding(Message):
    """What happened to one picture."""

    group_id: str
    image_id: str | None = None
    url: str = Field(description="The group's page")
    summary: str
    count: int = Field(default=1, description="The times that it happened since the last message")
    sighting: Sighting | None = Field(default=None, description="The latest that caused it")


class AlertData(Finding):
    """The first finding. A digest has the other pictures' in `others`."""

    rule_id: str
    when: Occasion
    others: list[Finding] = Field(default_factory=list)


class Alert(Message):
    """What a webhook is posted: CloudEvents 1.0 in structured JSON."""

    specversion: Literal["1.0"] = "1.0"
    id: str = Field(description="The same in every attempt to deliver it, and as the header `webhook-id`")
    source: str = "/phylostream"
    type: str = Field(examples=["phylostream.alert.taking_off.v1", "phylostream.alert.test.v1"])
    subject: str = Field(description="The group's id")
    time: datetime
    datacontenttype: Literal["application/json"] = "application/json"
    data: AlertData
