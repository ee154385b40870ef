"""Fixtures for the tests of a destination."""

import pytest

from daily_files import add
from prefect_stratify.tables.sources.common import file_source as files


@pytest.fixture
def settled(monkeypatch):
    """Source files count as old at once, so that their stamps are trusted."""
    monkeypatch.setattr(files, "_SETTLED", 0)


@pytest.fixture
def days(tmp_path):
    add(tmp_path / "days", 0, 1, 2)
    return tmp_path / "days"


@pytest.fixture(params=["local", "s3"])
def anywhere(request, out):
    return str(out) if request.param == "local" else f"{request.getfixturevalue('bucket')}/out"
