import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from runlake.transforms.kit.pairing import paired

places = st.lists(st.tuples(st.integers(1, 2), st.integers(0, 4)), max_size=6)


@given(places, places, places)
def test_points_pair_in_order_where_both_series_have_as_many(shared, own, others):
    left, right = shared + own, shared + others

    def frame(rows):
        return pl.DataFrame(
            [(*at, n) for n, at in enumerate(rows)], dict.fromkeys(("launch", "step", "value"), pl.Int64), orient="row"
        )

    wanted = []
    for number, at in enumerate(left):
        partners = [n for n, place in enumerate(right) if place == at]
        wanted.append(partners[left[:number].count(at)] if len(partners) == left.count(at) else None)
    assert paired(frame(left), frame(right)).to_list() == wanted
