"""An instance's output is kept within a bound: the beginning and the end of each start."""

import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simmatrix_bdd.history.output.capture import KEPT_BYTES, Output
from tests.support.rig import ALL

A = "puppet-1"
GAP = re.compile(r"^\[simmatrix left out (\d+) bytes of output\]\n", re.MULTILINE)
SIZES = st.sampled_from([0, 1, 99, KEPT_BYTES - 1, KEPT_BYTES, KEPT_BYTES + 1, 3 * KEPT_BYTES])


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(SIZES, max_size=4), st.sampled_from(["abcdefg", "a line\n"]))
def test_what_is_kept_and_what_is_left_out_add_up(sizes, pattern):
    output, whole = Output(), (pattern * sum(sizes))[: sum(sizes)]
    for size in sizes:
        output.write(whole[output.size : output.size + size].encode())
        output.text()
    if len(whole) <= 2 * KEPT_BYTES:
        assert output.text() == whole
        return
    head, left_out, tail = GAP.split(output.text())
    head = head if "\n" in pattern else head.removesuffix("\n")
    assert whole.startswith(head) and whole.endswith(tail)
    assert len(head) + int(left_out) + len(tail) == len(whole)
    assert all(KEPT_BYTES - len(pattern) <= len(part) <= KEPT_BYTES for part in (head, tail))


@pytest.mark.parametrize("backend", ALL)
def test_a_flood_takes_neither_memory_nor_disk(rig):
    megabytes = 60
    with rig.case(1) as show:
        tracemalloc.start()
        try:
            show.do(A, "flood", megabytes)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        run_folder = Path(rig.backend.run.folder)
        on_disk = sum(file.stat().st_size for file in run_folder.rglob("*") if file.is_file())
        assert peak + on_disk < megabytes * 10**6 / 2
        first = show.world.output(A)
        head, left_out, tail = GAP.split(first)
        assert head.startswith(f"{A} starts\n") and tail.endswith("done 0 null\n")
        assert len(head) + int(left_out) + len(tail) == len(f"{A} starts\ndone 0 null\n") + megabytes * 10**6

        show.world.kill(A)
        show.ended(A)
        show.start(A)
        show.until(lambda: show.world.latest_output(A) == f"{A} starts\n")
        assert show.world.output(A) == f"{first}{A} starts\n"
