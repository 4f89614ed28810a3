"""Wake a loop that would otherwise find out at its next poll."""

import asyncio


class Bell:
    """Take `rung` before looking for work and wait on it afterwards, so that no ring falls between the two."""

    def __init__(self) -> None:
        self.rung: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def ring(self) -> None:
        self.rung.set_result(None)
        self.rung = asyncio.get_running_loop().create_future()
