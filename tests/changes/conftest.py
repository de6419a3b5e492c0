import pytest
from mcp import types

from tests.client import Session, allow


class Person:
    """Answers forms. `meanwhile` holds what happens on the host while each next one is being read."""

    def __init__(self, host):
        self.host, self.agrees, self.meanwhile, self.shown = host, True, [], []

    def __call__(self, message):
        self.shown.append(message)
        if self.meanwhile:
            self.host.run(self.meanwhile.pop(0))
        return allow(message) if self.agrees else types.ElicitResult(action="cancel")


@pytest.fixture(scope="module")
def _asked(host, tmp_path_factory):
    person = Person(host)
    with Session(tmp_path_factory.mktemp("server"), host, elicit=person) as session:
        yield session, person


@pytest.fixture
def client(_asked):
    return _asked[0]


@pytest.fixture
def person(_asked, host):
    _asked[1].__init__(host)
    return _asked[1]


@pytest.fixture
def preview(client, person):
    """What a person is shown for a script, which they then leave undecided."""

    def preview(script, **fields):
        person.agrees = False
        assert "pending" in client.change(script, **fields).text
        return person.shown[-1]

    return preview


def repair(script, **more):
    """These are the arguments of run_change."""
    return {"script": script, "description": "A repair.", "host": "web1", **more}
