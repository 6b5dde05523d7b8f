from hypothesis import given
from hypothesis import strategies as st

from simmatrix_bdd.scenario.shrink import shrink

ITEMS = tuple(range(7))
causes = st.lists(st.sets(st.sampled_from(ITEMS)), min_size=1, max_size=4)


@given(causes)
def test_it_finds_the_smallest_of_several_causes_and_asks_nothing_twice(causes):
    asked = []

    def fails(kept):
        asked.append(kept)
        return any(cause <= set(kept) for cause in causes)

    kept, is_smallest = shrink(ITEMS, fails, tries=1000)
    assert is_smallest
    assert set(kept) in causes
    assert len(kept) == min(map(len, causes))
    assert list(kept) == sorted(kept)
    assert len(asked) == len(set(asked))


def test_it_says_when_it_ran_out_of_tries_and_keeps_what_still_fails():
    asked = []
    kept, is_smallest = shrink(ITEMS, lambda kept: asked.append(kept) or {5, 6} <= set(kept), tries=10)
    assert (kept, is_smallest, len(asked)) == ((2, 3, 4, 5, 6), False, 10)
