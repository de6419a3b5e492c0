import pytest


@pytest.fixture(scope="package")
def host(boot):
    """One host serves all these tests, since each puts back what it changes."""
    with boot() as booted:
        yield booted
