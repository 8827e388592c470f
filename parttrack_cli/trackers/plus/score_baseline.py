"""A score means little alone, so each is judged against what it has usually been."""

FLOOR = 0.3  # filters aim for a margin of 1; a target that never comes near it is not there


class ScoreBaseline:
    """The mean of the scores so far, in which the latest never counts for less than `rate`."""

    def __init__(self, rate: float) -> None:
        self._rate, self.mean, self._count = rate, 0.0, 0

    def share(self, score: float) -> float:
        """1 for a usual score, and 0 for one no better than the background's."""
        return max(score / max(self.mean if self._count else score, FLOOR), 0.0)

    def add(self, score: float) -> None:
        self._count += 1
        self.mean += max(self._rate, 1 / self._count) * (score - self.mean)

    @property
    def value(self) -> float:
        return max(self.mean, FLOOR)
