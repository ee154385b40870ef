"""Fixtures for the tests of the history."""

import pytest

from nights import Nights


@pytest.fixture(params=["memory", "csv", "parquet"])
def nights(request, tmp_path):
    return Nights(request.param, tmp_path)
