"""How old things really are, although a machine's clock may be wrong.

The store notes the time at every tick. A leap between two ticks may be a stop of the service or a wrong clock, and
nothing can tell which. So a long leap does not count towards anything's age, until the service has since been seen
to run for as long as the age in question: by then all that was stored before the leap is truly that old.
"""

from dataclasses import asdict, dataclass, field

from phylostream.store import ledger
from phylostream.store.database import Connection

TICK = 30  # seconds between ticks, at most
LEAP = 4 * TICK
BELIEVED_SHARE = 0.1  # of an age; a shorter leap is believed, so nothing can expire more than that early
MOST_LEAPS = 100  # remembered


@dataclass
class Clock:
    last: float
    running: float = 0  # seconds for which the service has been seen to run
    leaps: list[tuple[float, float]] = field(default_factory=list)  # the length of each, and `running` at the time

    def advance(self, now: float) -> None:
        if (gap := now - self.last) > LEAP:
            self.leaps = [*self.leaps, (gap, self.running)][-MOST_LEAPS:]
        else:
            self.running += max(gap, 0)
        self.last = now

    def doubt(self, age: float) -> float:
        """The seconds by which the time may be ahead, as far as it matters to things of this age."""
        recent = sum(length for length, at in self.leaps if self.running - at < age and length > BELIEVED_SHARE * age)
        return float(recent)

    def cutoff(self, age: float) -> float:
        """What is stamped before this time is at least this old."""
        return self.last - age - self.doubt(age)


def tick(connection: Connection, now: float) -> Clock:
    clock = Clock(**stored) if (stored := ledger.fact(connection, "clock")) else Clock(now)
    clock.advance(now)
    ledger.set_fact(connection, "clock", asdict(clock))
    return clock
