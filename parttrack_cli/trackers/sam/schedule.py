"""When SAM looks. Looks that are saved while nothing happens are spent when much does."""

LONGEST = 4  # intervals between two looks
SAVINGS = 16  # looks


class Schedule:
    """Allows one look for each `interval` frames in the long run, and up to twice that in a burst."""

    def __init__(self, interval: int) -> None:
        self._interval, self._shortest = interval, (interval + 1) // 2
        self._pause, self._waited = self._shortest, 0
        self._credit = SAVINGS * interval // 2  # in frames

    def due(self, alarm: bool) -> bool:
        """Counts a frame, and says whether to look at it. An alarm cuts the pause to one interval."""
        self._waited += 1
        self._credit = min(self._credit + 1, SAVINGS * self._interval)
        if (
            self._waited < (min(self._pause, self._interval) if alarm else self._pause)
            or self._credit < self._interval
        ):
            return False
        self._waited, self._credit = 0, self._credit - self._interval
        return True

    def looked(self, news: bool) -> None:
        """The next look comes soon after one that brought news, and ever later after those that did not."""
        longer = min(self._pause + self._shortest, LONGEST * self._interval)
        self._pause = self._shortest if news else longer
