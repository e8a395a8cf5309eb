"""The statistics of a rate: its interval, and whether two rates really differ."""

from math import sqrt
from statistics import NormalDist

import msgspec

_Z95 = NormalDist().inv_cdf(0.975)
DRIFT_SIGMAS = 3.0
"""How many standard errors count as drift. It is above the usual 2, because many pairs are tested every night."""
DRIFT_POINTS = 0.03
"""The smallest change that counts as drift, since with millions of trials any difference is significant."""


class Rate(msgspec.Struct, frozen=True):
    """A number of hits out of a number of trials."""

    hits: int
    trials: int

    @property
    def weight(self) -> float:
        """The share of trials that were hits."""
        return self.hits / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson score interval."""
        centre, total = self.hits + _Z95**2 / 2, self.trials + _Z95**2
        half = _Z95 * sqrt(self.hits * (1 - self.weight) + _Z95**2 / 4)
        low, high = (centre - half) / total, (centre + half) / total
        return (low if self.hits else 0.0, high if self.hits < self.trials else 1.0)

    def differs_from(self, other: "Rate") -> bool:
        """Test whether two rates differ, with a pooled two-proportion test.

        Shared trials only make it less sensitive.
        """
        gap = abs(self.weight - other.weight)
        pooled = (self.hits + other.hits) / (self.trials + other.trials)
        error = sqrt(pooled * (1 - pooled) * (1 / self.trials + 1 / other.trials))
        return gap >= DRIFT_POINTS and gap >= DRIFT_SIGMAS * error
