"""Turn a command's settings into flags and environment variables."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a parameter called `settings`, if there is one, by an option for each field of its class."""
    parameters = dict(inspect.signature(command).parameters)
    if "settings" not in parameters:
        return command
    settings_class = parameters.pop("settings").annotation
    fields = dataclasses.fields(settings_class)

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        settings = settings_class(**{field.name: arguments.pop(field.name) for field in fields})
        command(settings=settings, **arguments)

    options = [_option(settings_class, field) for field in fields]
    run.__signature__ = inspect.Signature([*parameters.values(), *options])  # type: ignore[attr-defined]
    run.__annotations__ = {option.name: option.annotation for option in [*parameters.values(), *options]}
    return run


def _option(settings_class: type, field: dataclasses.Field[Any]) -> inspect.Parameter:
    declarer = next(base for base in settings_class.__mro__ if field.name in inspect.get_annotations(base))
    option = typer.Option(
        envvar=f"PHYLOSTREAM_{field.name.upper()}", rich_help_panel=declarer.__doc__, **field.metadata
    )
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=Annotated[field.type, option]
    )
