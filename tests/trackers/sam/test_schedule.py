import pytest

from parttrack_cli.trackers.sam.schedule import LONGEST, SAVINGS, Schedule


def looks(schedule, frames, news, alarm=False):
    count = 0
    for _ in range(frames):
        if schedule.due(alarm):
            schedule.looked(news)
            count += 1
    return count


@pytest.mark.parametrize("interval", [1, 3, 10])
def test_the_interval_bounds_the_cost_however_much_happens(interval):
    assert 3000 / interval <= looks(Schedule(interval), 3000, news=True) <= 3000 / interval + SAVINGS


def test_looks_saved_in_calm_are_spent_in_a_burst():
    schedule = Schedule(4)
    assert looks(schedule, 1600, news=False) == pytest.approx(1600 / (4 * LONGEST), abs=5)
    assert looks(schedule, 40, news=False, alarm=True) == pytest.approx(10, abs=1)
    assert looks(schedule, 60, news=True, alarm=True) == pytest.approx(30, abs=2)
