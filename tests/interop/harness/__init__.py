"""Drives rowmark and its peers from pytest."""

import pytest

# So that a failure in these shows its values, as one in a test does.
pytest.register_assert_rewrite(
    "harness.audit",
    "harness.counters",
    "harness.delta",
    "harness.lake",
    "harness.layout",
    "harness.values",
)
