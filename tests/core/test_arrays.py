import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.lib.stride_tricks import sliding_window_view

from midsag.core.arrays import is_all_finite, view_windows

tables = arrays(st.sampled_from([np.float32, np.float64]), array_shapes(max_dims=2, min_side=0))


@settings(derandomize=True)
@given(tables)
def test_all_finite_agrees_with_numpy_even_where_the_squares_overflow(table):
    assert is_all_finite(table) == np.isfinite(table).all()


@settings(derandomize=True)
@given(tables, st.integers(1, 6))
def test_windows_are_numpys_and_too_few_rows_give_none(table, span):
    expected = sliding_window_view(table, span, axis=0) if len(table) >= span else np.empty((0, *table.shape[1:], span))
    np.testing.assert_array_equal(view_windows(table, span), expected)
