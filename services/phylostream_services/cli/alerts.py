"""`phylostream alerts`, and `phylostream sources`."""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import typer

from phylostream_services.cli.calling import ask, print_json
from phylostream_services.cli.flags import with_flags
from phylostream_services.settings import HttpSettings

RuleId = Annotated[str, typer.Argument(metavar="ID")]


class When(StrEnum):
    WATCHED = "watched"
    TAKING_OFF = "taking_off"
    RESURFACED = "resurfaced"
    DOCTORED = "doctored"


def add(
    when: Annotated[When, typer.Argument(case_sensitive=False)],
    to: Annotated[str, typer.Argument(help="A webhook's URL, or one of Apprise's.", envvar="PHYLOSTREAM_ALERT_TO")],
    name: Annotated[str | None, typer.Option(help="To tell it from the others.")] = None,
    monitor_url: Annotated[str | None, typer.Option(help="Where messages link to; by default, --url.")] = None,
    *,
    settings: HttpSettings,
) -> None:
    """Make a rule, and print it. A webhook's signing secret is printed now, and never again."""
    rule = ask(settings, lambda client: client.add_alert(when.value, to, name=name, monitor_url=monitor_url))
    print_json(rule.model_dump_json())


def show(settings: HttpSettings) -> None:
    """Print a line of JSON for each rule."""
    for rule in ask(settings, lambda client: client.alerts()):
        print_json(rule.model_dump_json(exclude={"secret"}))


def test(rule_id: RuleId, settings: HttpSettings) -> None:
    """Send a test message now."""
    ask(settings, lambda client: client.test_alert(rule_id))
    print("The test was delivered.")


def delete(rule_id: RuleId, settings: HttpSettings) -> None:
    """Delete a rule, with whatever it has yet to deliver."""
    ask(settings, lambda client: client.delete_alert(rule_id))


def sources(settings: HttpSettings) -> None:
    """Print a line of JSON on the health of each feed, account filter and folder that is followed."""
    for health in ask(settings, lambda client: client.sources()):
        print_json(health.model_dump_json(exclude_none=True))


alerts = typer.Typer(help="Tell a person or a program of what happens.", no_args_is_help=True)
COMMANDS: dict[str, Callable[..., None]] = {"add": add, "list": show, "test": test, "delete": delete}
for name, command in COMMANDS.items():
    alerts.command(name)(with_flags(command))
