"""A site's own rule files."""

import pytest

from handrail.errors import HandrailError
from handrail.gate.analysis import Analyzer, strictest
from handrail.script import Script
from handrail.verdict import Kind, Need

RULES = """\
["appctl /opt/app/bin/appctl"]
needs = "bus"
options = "-v --format="
read = "status|list ..."
write."restart *" = "restarts the café's worker {}"
example.read = "appctl status -v"

[systemctl]
dangerous."stop ... ledger ..." = "stops the ledger"

[rm]
read = "..."
"""


def rule_file(directory, content):
    path = directory / "site.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(0o644)
    return path


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("/opt/app/bin/appctl list --format json", Kind.READ),
        ("appctl restart 3", Kind.WRITE),
        ("appctl status --fix", Kind.UNKNOWN),
        ("/tmp/appctl list", Kind.UNKNOWN),
        ("systemctl stop ledger", Kind.DANGEROUS),
        ("systemctl status ledger", Kind.READ),
        ("rm /a", Kind.WRITE),  # the strictest rule wins
    ],
)
def test_site_rules_add_to_the_built_in_ones(tmp_path, script, expected):
    rule_file(tmp_path, RULES)
    assert strictest(Analyzer([tmp_path]).effects(Script(script))) is expected


def test_a_file_saved_on_windows_means_the_same(tmp_path):
    path = rule_file(tmp_path, RULES.replace("\n", "\r\n").encode("utf-8-sig"))
    read, write = Analyzer([path]).effects(Script("appctl list; appctl restart 3"))
    assert (read.needs, write.summary) == ({Need.BUS}, "restarts the café's worker 3")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("[a\n", "line 1"),
        ("", "it has none"),
        ('read = "..."', "expected a table"),
        ('[a]\nreed = ""', "unknown key 'reed'"),
        ('[a]\nneeds = "god"', "god"),
        ('[a]\noptions = "v"', "not an option"),
        ('[a]\nread = "FIEL"', "unknown role FIEL"),
        ('[a]\nread = "~("', "bad regular expression"),
        ("[a]\nread = false", "expected a string"),
        ('[a]\ntame = "no"', "must be of type bool"),
        ('[a]\nread = "x"\nexample.read = "a y"', "`a y` is judged unknown, not read"),
        (RULES.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_fault(tmp_path, content, problem):
    with pytest.raises(HandrailError, match="site.toml") as raised:  # noqa: RUF043
        Analyzer([rule_file(tmp_path, content)])
    assert problem in str(raised.value)


@pytest.mark.parametrize("loosened", ["site.toml", "."])
def test_rules_that_others_can_change_are_refused(tmp_path, loosened):
    path = rule_file(tmp_path, RULES)
    (tmp_path / loosened).chmod(0o777)
    with pytest.raises(HandrailError, match="Other users can change"):
        Analyzer([path])


def test_a_path_with_no_rules_is_refused(tmp_path):
    with pytest.raises(HandrailError, match="No such file"):
        Analyzer([tmp_path / "missing.toml"])
    with pytest.raises(HandrailError, match=r"no \.toml file"):
        Analyzer([tmp_path])
