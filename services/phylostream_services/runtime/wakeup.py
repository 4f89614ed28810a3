"""Wake a loop that would otherwise find out at its next poll."""

import asyncio


class Wakeup:
    """Take `next` before looking for work and wait on it afterwards, so that no call falls between the two."""

    def __init__(self) -> None:
        self.next: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def wake(self) -> None:
        self.next.set_result(None)
        self.next = asyncio.get_running_loop().create_future()
