"""How far correct and incorrect nearest neighbours lie (Bueno, Valle and Torres, section 3.2)."""

import functools
import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path

from phylostream.errors import PhylostreamError

SHIPPED = Path(__file__).with_name("densities.json")


@dataclass(frozen=True)
class Chi:
    freedom: float
    scale: float

    @functools.cached_property
    def mode(self) -> float:
        return self.scale * math.sqrt(max(self.freedom - 1, 0))

    def log_density(self, value: float) -> float:
        standard = value / self.scale
        return (self.freedom - 1) * math.log(standard) - standard * standard / 2 - self._log_normalizer

    @functools.cached_property
    def _log_normalizer(self) -> float:
        return (self.freedom / 2 - 1) * math.log(2) + math.lgamma(self.freedom / 2) + math.log(self.scale)


@dataclass(frozen=True)
class Normal:
    mode: float
    scale: float

    def log_density(self, value: float) -> float:
        return -(((value - self.mode) / self.scale) ** 2) / 2 - math.log(self.scale * math.sqrt(2 * math.pi))


Density = Chi | Normal
FAMILIES: dict[str, type[Density]] = {"chi": Chi, "normal": Normal}
MAX_LOG_RATIO = 30.0  # far past certainty; it only keeps products finite


@dataclass(frozen=True)
class Densities:
    """An incorrect neighbour comes nearer as the index grows, and is nearer for a common descriptor than for a rare
    one. So its distance is measured in units of the probe's *background*, the distance at which several unrelated
    groups have been met. That keeps the densities right at any size of index, with no refitting."""

    family: str
    correct: Density  # of the distance
    incorrect: Density  # of the distance divided by the background
    far_background: float  # stands in while the index holds too few groups to show one
    hit_rate: tuple[float, float]  # a Beta density of the paper's prior: easy copies hit with most probes, hard few

    def likelihood_ratio(self, distance: float, background: float) -> float:
        """How much likelier this distance is for a correct match than for an incorrect one."""
        # Both are held at their modes, so that a nearer match never counts for less.
        correct = self.correct.log_density(max(distance, self.correct.mode, 1e-6))
        background = max(background, 1e-6)
        incorrect = self.incorrect.log_density(max(min(distance / background, self.incorrect.mode), 1e-6))
        return math.exp(min(correct - incorrect + math.log(background), MAX_LOG_RATIO))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=2) + "\n")

    @classmethod
    def load(cls, path: Path = SHIPPED) -> "Densities":
        try:
            fields = json.loads(path.read_bytes())
            family, (hits, misses) = FAMILIES[fields["family"]], map(float, fields["hit_rate"])
            correct, incorrect = (
                family(**{name: float(value) for name, value in fields[side].items()})
                for side in ("correct", "incorrect")
            )
            densities = cls(fields["family"], correct, incorrect, float(fields["far_background"]), (hits, misses))
            densities.likelihood_ratio(1, 1)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise PhylostreamError(f"{path} is not a file written by `phylostream calibrate`: {error!r}") from error
        return densities
