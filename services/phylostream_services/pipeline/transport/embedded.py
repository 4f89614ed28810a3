"""Run the agents on Faust's in-memory channels. What a crash loses from them is found again in the store."""

import asyncio
from collections.abc import Sequence
from typing import Any

from faust.contrib.asgi import faust_app_running

from phylostream.client.broker import Topic
from phylostream.stages.records import Note
from phylostream_services.pipeline.agents import add_agent
from phylostream_services.pipeline.delivery import Delivery
from phylostream_services.pipeline.transport.faust_app import App

CHANNEL_SIZE = 64  # when a stage is this far behind, the one before it waits, until in the end the inbox fills


class Channels:
    def __init__(self) -> None:
        self._app = App("phylostream")
        self._channels: dict[Topic, Any] = {}

    async def send(self, notes: Sequence[Note]) -> None:
        for note in notes:
            await self._channels[note.topic].send(value=note.encode())

    async def consume(self, deliveries: dict[Topic, Delivery], started: asyncio.Event) -> None:
        for topic, delivery in deliveries.items():
            self._channels[topic] = self._app.channel(maxsize=CHANNEL_SIZE)
            add_agent(self._app, self._channels[topic], delivery)
        async with faust_app_running(self._app):
            self._app.flow_control.resume()
            started.set()
            while True:
                for topic, delivery in deliveries.items():
                    delivery.report_lag(self._channels[topic].queue.qsize())
                await asyncio.sleep(1)
