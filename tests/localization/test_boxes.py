import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rayjam.config.localization import SearchSettings
from rayjam.localization.boxes import (
    ACTIONS,
    MIN_SIDE,
    STOP,
    apply_offsets,
    area,
    coverage,
    iou,
    move,
    offsets_to,
    padded,
    sides,
)
from rayjam.localization.heatmaps import mask_boxes
from rayjam.localization.search import Search, action_rewards

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


@st.composite
def boxes(draw, lines=40):
    """Boxes on a lattice, so that counting its cells is an exact second opinion."""
    edges = st.lists(st.integers(0, lines), min_size=2, max_size=2, unique=True).map(sorted)
    (left, right), (top, bottom) = draw(edges), draw(edges)
    return torch.tensor([left, top, right, bottom]) / lines


def cells(box):
    left, top, right, bottom = (box * 40).round().int().tolist()
    return {(x, y) for x in range(left, right) for y in range(top, bottom)}


@seeded
@given(boxes(), boxes())
def test_iou_is_the_share_of_common_cells(one, other):
    expected = len(cells(one) & cells(other)) / len(cells(one) | cells(other))
    assert iou(one, other).item() == pytest.approx(expected, abs=1e-5)
    assert iou(one, other) == iou(other, one)


@seeded
@given(boxes(), boxes(), st.floats(0.1, 10), st.floats(0.1, 10))
def test_stretching_the_image_changes_no_iou(one, other, across, down):
    stretch = torch.tensor([across, down] * 2)
    assert iou(one * stretch, other * stretch).item() == pytest.approx(iou(one, other).item(), abs=1e-4)


@seeded
@given(boxes(), st.lists(st.integers(0, STOP), max_size=60), st.floats(0.05, 0.9))
def test_no_actions_lead_out_of_the_image_or_to_an_empty_box(box, actions, step):
    for action in actions:
        box = move(box, torch.tensor(action), step)
        assert box.min() >= 0 and box.max() <= 1
        assert sides(box).min() >= MIN_SIDE - 1e-6


@seeded
@given(boxes(), boxes())
def test_offsets_lead_to_their_goal(box, goal):
    torch.testing.assert_close(apply_offsets(box, offsets_to(box, goal)), goal)


@seeded
@given(boxes(), st.integers(1, 23))
def test_coverage_adds_up_to_the_area(box, grid):
    shares = coverage(box, grid)
    assert shares.min() >= 0 and shares.max() <= 1
    assert shares.mean().item() == pytest.approx(area(box).item(), abs=1e-5)


@seeded
@given(boxes())
def test_the_box_of_a_rectangular_mask_is_that_rectangle(box):
    torch.testing.assert_close(mask_boxes(coverage(box, 40)), box, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("left", [12, 40, 52, 60]),
        ("right", [28, 40, 68, 60]),
        ("up", [20, 36, 60, 56]),
        ("down", [20, 44, 60, 64]),
        ("wider", [16, 40, 64, 60]),
        ("narrower", [24, 40, 56, 60]),
        ("taller", [20, 38, 60, 62]),
        ("shorter", [20, 42, 60, 58]),
        ("stop", [20, 40, 60, 60]),
    ],
)
def test_each_action_by_hand(action, expected):
    moved = move(torch.tensor([0.2, 0.4, 0.6, 0.6]), torch.tensor(list(ACTIONS).index(action)), 0.2)
    assert (100 * moved).tolist() == pytest.approx(expected, abs=1e-4)


def test_rewards_by_hand():
    box = torch.tensor([[0.2, 0.2, 0.7, 0.7]] * 3)
    to_the_right, small, same = (0.4, 0.2, 0.9, 0.7), (0.4, 0.4, 0.5, 0.5), (0.2, 0.2, 0.7, 0.7)
    truth = padded([[to_the_right], [small], [small, same]])
    assert action_rewards(box, truth, SearchSettings()).tolist() == [
        [-1, 1, -1, -1, 1, -1, -1, -1, -3],
        [0, 0, 0, 0, -1, 1, -1, 1, -3],
        [-1, -1, -1, -1, -1, -1, -1, -1, 3],
    ]
    gains = action_rewards(box, truth, SearchSettings(reward="gain", move_cost=0.2))[0]
    assert gains[[1, STOP]].tolist() == pytest.approx([10 * (4 / 6 - 3 / 7) - 0.2, 0], abs=1e-5)


def test_history_holds_the_newest_actions_first():
    rules = SearchSettings(history=2)
    search = Search.begin(torch.tensor([0]), torch.tensor([[0.0, 0.0, 1.0, 1.0]]), rules)
    for action in (1, 5, 7):
        search = search.step(torch.tensor([action]), rules)
    assert search.history[0].nonzero().flatten().tolist() == [7, len(ACTIONS) + 5]
