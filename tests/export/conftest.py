"""These tests need a client whose person approves changes."""

from tests.changes.conftest import _asked, client  # noqa: F401
