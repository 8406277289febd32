from hypothesis import example, given
from hypothesis import strategies as st

from envbuild.features.ci.report import curve


@given(st.lists(st.floats() | st.integers() | st.none()))
@example([-1e299, None, float("nan"), 1e299, float("inf"), 0])
def test_a_curve_stays_in_its_box(values):
    drawn = curve.curve_of(values)
    points = drawn.points.split() if drawn else []
    drawable = [one for one in values if one is not None and abs(one) < 1e300]
    assert len(points) == (len(drawable) if len(drawable) > 1 else 0)
    for point in points:
        x, y = map(float, point.split(","))
        assert 0 <= x <= curve.WIDTH and 0 <= y <= curve.HEIGHT


def test_a_falling_loss_is_drawn_falling():
    assert curve.curve_of([2, 1, 0]).points == "0.0,0.0 180.0,80.0 360.0,160.0"
    assert curve.curve_of(["libcudnn.so.7", "libnccl.so.2"]) is None
