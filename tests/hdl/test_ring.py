from hypothesis import given
from hypothesis import strategies as st

from hebbcore.hdl.ring import Latencies, Ring

small = st.integers(1, 40)


@given(small, small, small, small, small, st.integers(0, 4), st.integers(1, 300))
def test_rows_never_meet_and_nothing_is_used_early(chunks, rows, scalars, residual, reuse, retiming, least):
    ring = Ring.fit(chunks, rows, Latencies(scalars, residual, reuse, retiming), least)
    assert len({row * ring.lap % ring.slots for row in range(rows)}) == rows
    assert ring.start >= chunks - 1 + scalars
    assert 0 <= ring.lap_cycles - (ring.start + residual) <= retiming
    assert ring.period >= max(least, ring.start + reuse)


def test_with_enough_rows_the_lanes_are_always_busy():
    assert Ring.fit(5, 28, Latencies(9, 6, 14, 4), 1).period == 5 * 28


@given(small, small, small, small, small, st.integers(-2, 4), st.integers(1, 300))
def test_a_sheet_updates_after_its_last_row_and_before_the_next_sample(
    chunks, rows, scalars, residual, reuse, lead, least
):
    ring = Ring.fit_sheet(chunks, rows, Latencies(scalars, residual, reuse, lead=lead), least)
    assert ring.turn * chunks >= rows * chunks - 1 + scalars + residual
    assert ring.slots > ring.turn and ring.period >= max(least, ring.start + reuse)
