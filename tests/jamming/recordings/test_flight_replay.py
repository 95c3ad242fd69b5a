import numpy as np
import pytest

from rayjam.config.flights import FlightSettings
from rayjam.errors import InputError
from rayjam.jamming.world.replayed_flights import ReplayedFlights


@pytest.fixture
def log(tmp_path):
    def write(name, *rows, header="time_s,x,y,z"):
        (tmp_path / name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        return str(tmp_path / name)

    return write


def fly(slots, shape, slot_s=1.0, area_m=(100, 60), seed=0, **settings):
    """(slots, 3, environments, pairs) positions, read through the array that the simulator holds."""
    motion = ReplayedFlights(FlightSettings(**settings), slot_s, area_m, shape, np.random.default_rng(seed))
    positions, history = motion.positions, []
    assert (positions.shape, positions.dtype, positions.flags.c_contiguous) == ((3, *shape), np.float32, True)
    for slot in range(slots):
        history.append(positions.copy())
        motion.move(slot)
    return np.array(history)


def test_a_log_is_resampled_to_the_slot_centred_and_played_backwards_at_its_end(log):
    files = log("a.csv", (7, 5e5, 4e6, 0), (7.5, 5e5 + 10, 4e6, 4), (8, 5e5 + 10, 4e6 + 20, 4))
    x, y, height = fly(10, (1, 1), 0.25, files=files, placement="as-flown", start_s=0)[:, :, 0, 0].T
    np.testing.assert_allclose(x, [45, 50, 55, 55, 55, 55, 55, 50, 45, 50], atol=1e-4)
    np.testing.assert_allclose(y, [20, 20, 20, 30, 40, 30, 20, 20, 20, 20], atol=1e-4)
    np.testing.assert_allclose(height, [0, 2, 4, 4, 4, 4, 4, 2, 0, 2], atol=1e-4)


def test_scattered_pairs_stay_in_the_area_at_the_logs_speed(log):
    history = fly(3000, (4, 8), 0.01, files=log("a.csv", (0, 0, 0, 9), (20, 300, 400, 9)))
    assert history.min() >= 0
    assert history[:, 0].max() <= 100
    assert history[:, 1].max() <= 60
    speeds = np.linalg.norm(np.diff(history, axis=0), axis=1) / 0.01
    assert speeds.max() < 25.02
    assert np.percentile(speeds, 2) > 24.98


def test_scattered_pairs_take_the_logs_in_turn_anywhere_and_in_any_direction(log):
    files = [log(f"{z}.csv", (0, 0, 0, z), (9, 9, 0, z)) for z in (10, 20, 30)]
    start, after = fly(2, (1000, 6), files=files)
    assert (np.sort(start[2]) == [10, 10, 20, 20, 30, 30]).all()
    np.testing.assert_allclose(np.percentile(start[0], [10, 50, 90]), [10, 50, 90], atol=3)
    np.testing.assert_allclose(*(after - start)[:2].std(axis=(1, 2)), rtol=0.1)
    assert set(fly(1, (50, 1), files=files)[0, 2].flat) == {10, 20, 30}


def test_the_motion_depends_on_the_generator_alone(log):
    files = log("a.csv", (0, 0, 0, 0), (9, 9, 0, 9))
    first, again, other = (fly(3, (2, 2), seed=seed, files=files) for seed in (1, 1, 2))
    assert (first == again).all()
    assert len(np.unique([first[0, 2], other[0, 2]])) == 8


def test_as_flown_logs_keep_their_relative_positions_and_times(log):
    header, north = "time_s,lat,lon,height", 45 + 30 / 111_132
    files = [
        log("a.csv", (100, 45, 7, 0), (110, 45, 7, 10), header=header),
        log("b.csv", (104, north, 7, 4), (110, north, 7, 10), header=header),
    ]
    history = fly(30, (5, 3), files=files, placement="as-flown")
    np.testing.assert_allclose(history[:, 1], np.broadcast_to([15, 45, 15], (30, 5, 3)), atol=0.01)
    first, second, extra = np.moveaxis(history[:, 2], -1, 0)
    np.testing.assert_allclose(second, np.maximum(first, 4), atol=1e-4)
    assert not np.allclose(first, extra)
    assert len(set(first[0])) == 5


def test_as_flown_logs_of_different_days_start_together(log):
    files = [log(f"{t}.csv", (t, 0, 0, 0), (t + 9, 0, 0, 9)) for t in (0, 90_000)]
    heights = fly(2, (1, 2), files=files, placement="as-flown", start_s=3)[:, 2, 0]
    np.testing.assert_allclose(heights, [[3, 3], [4, 4]], atol=1e-4)


def test_as_flown_refuses_logs_that_do_not_fit_or_share_no_frame(log):
    wide = log("a.csv", (0, 0, 0, 5), (9, 150, 10, 5))
    with pytest.raises(InputError, match=r"a\.csv.*scenario\.area_m=\[150, 60\]"):
        fly(1, (1, 1), files=wide, placement="as-flown")
    geodetic = log("b.csv", (0, 45, 7, 5), (9, 45, 7, 5), header="time_s,lat,lon,height")
    with pytest.raises(InputError, match="relative positions are unknown"):
        fly(1, (1, 2), files=[wide, geodetic], placement="as-flown")
