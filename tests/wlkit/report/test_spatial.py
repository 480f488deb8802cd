"""Drawings of graphs with coordinates."""

import pytest

import wlkit


@pytest.mark.parametrize(
    ("name", "kind", "values"),
    [
        ("two-body", "angle", (53.13, 180)),
        ("chain-2", "distance", (185**0.5, 11)),
        ("enantiomers", "handedness", None),
    ],
)
def test_the_difference_is_marked(name, kind, values):
    difference = wlkit.compare(name, models="none").pairs[0].picture().spatial.difference
    assert difference.kind == kind
    first, second = difference.values
    assert (first, second) == pytest.approx(values or (-second, -first), abs=0.01)


def test_a_rotated_copy_is_drawn_alike_and_unmarked():
    view = wlkit.compare("chiral-isosceles", models="none").pairs[0].picture().spatial
    first, second = (
        sorted(points.round(6).tolist()) for points in view.positions.reshape(2, -1, 3)
    )
    assert (first, view.difference) == (second, None)


def test_dragging_turns_both_graphs(open_report):
    page = open_report(wlkit.compare("two-body", models="none"))
    assert "the angle 1-0-2 is 180°" in page.locator(".spatial").inner_text()

    def read_transforms():
        return [page.locator(f'[data-node="{i}"]').get_attribute("transform") for i in (1, 4)]

    before = read_transforms()
    page.locator(".spatial svg").first.drag_to(
        page.locator(".spatial svg").first, target_position={"x": 30, "y": 30}
    )
    assert all(a != b for a, b in zip(before, read_transforms(), strict=True))
