"""Faust, with only the parts that the agents use."""

import asyncio
from typing import Any

import faust


class App(faust.App):
    """Without a `broker`, it has only in-memory channels."""

    def __init__(self, name: str, **settings: Any) -> None:
        super().__init__(
            name, loop=asyncio.get_running_loop(), key_serializer="raw", value_serializer="raw", **settings
        )
        self.boot_strategy = faust.app.BootStrategy(
            self,
            enable_kafka_consumer="broker" in settings,
            enable_kafka_producer=False,  # it ends the worker when a send fails
            enable_web=False,  # it would listen on every address
        )

    def _create_directories(self) -> None:
        """They are for tables, and would be made in the working directory."""
