"""Each row of the trust model, with the real rules and a mock model."""

import asyncio
import itertools
import subprocess
import sys

import pytest

from handrail.errors import HandrailError
from handrail.gate.decision import Circumstances, Review, decide
from handrail.gate.feedback import verdict_on
from handrail.gate.gatekeeper import Gatekeeper
from handrail.gate.model import ModelError, Opinion
from handrail.script import Script
from handrail.settings import Settings
from handrail.verdict import Effect, Kind, Status
from tests.gate.mock_model import MockModel, answer, failure

READ = Script("df -h | tail -n 2")
UNKNOWN = Script("uptime\nappctl status")
SECRET = Script("cat /etc/shadow")
CHANGE = Script("systemctl restart demo", description="Restart demo.", readonly=False)


@pytest.fixture
def mock():
    with MockModel() as mock:
        yield mock


def gatekeeper(mock=None, mask=str, check_reads=False, **settings):
    model = mock.as_local_server() if mock else {}
    return Gatekeeper(Settings(gatekeeper=model | {"check_reads": check_reads}, **settings), mask=mask)


def judge(script, *args, **kwargs):
    return asyncio.run(gatekeeper(*args, **kwargs).judge(script))


def runs_unasked(verdict):
    return verdict.status is Status.OK and not verdict.needs_person


def asks(verdict):
    return verdict.status is Status.OK and verdict.needs_person


@pytest.mark.parametrize("doubt", [{"always_confirm": True}, {"own_file": "/key"}, {"no_sandbox": "no bash"}])
def test_any_doubt_about_the_server_or_the_host_asks_a_person(doubt):
    read, change = (Review(Script("x", readonly=readonly), ()) for readonly in (True, False))
    assert decide(read, Circumstances()).runs and decide(change, Circumstances(disposable=True)).runs
    assert decide(read, Circumstances(disposable=True, **doubt)).asks
    assert decide(change, Circumstances(disposable=True, **doubt)).asks != ("no_sandbox" in doubt)


def test_the_policy_may_be_left_to_a_person():
    lenient = Gatekeeper(Settings(gatekeeper={"policy": "ask"}))
    install = Script("dnf install -y /srv/app.rpm", readonly=False)
    assert judge(install).status is Status.POLICY
    review = asyncio.run(lenient.review(install))
    verdict = verdict_on(review, Circumstances(disposable=True))
    assert asks(verdict) and "against the usual policy: installs /srv/app.rpm" in verdict.warning
    assert asyncio.run(lenient.judge(Script(install.text))).status is Status.MODIFIES_SYSTEM
    worse = Script(f"{install.text}; rm -rf /etc", readonly=False)
    assert asyncio.run(lenient.judge(worse)).status is Status.DANGEROUS
    objection = Review(CHANGE, (), Opinion(Status.POLICY), policy_asks=True)
    assert decide(objection, Circumstances(disposable=True)).asks


def test_nothing_else_runs_unasked():
    """Every mix of effects, claim, opinion and setting."""
    mixes = [mix for size in range(3) for mix in itertools.permutations(Kind, size)]
    opinions = [None, ModelError("down"), *(Opinion(s, saw_all=saw) for s in Status for saw in (True, False))]
    for kinds, readonly, opinion, confirm in itertools.product(mixes, (True, False), opinions, (True, False)):
        effects = tuple(Effect(kind, "x", "does x") for kind in kinds)
        verdict = verdict_on(Review(Script("x", readonly=readonly), effects, opinion), Circumstances(confirm))
        passable = {
            None: {Kind.READ},
            Opinion(Status.OK, saw_all=False): {Kind.READ},
            Opinion(Status.OK): {Kind.READ, Kind.UNKNOWN},
        }
        allowed = readonly and not confirm and opinion in passable and set(kinds) <= passable[opinion]
        assert (not verdict.needs_person) == runs_unasked(verdict) == allowed, (
            kinds,
            readonly,
            opinion,
            confirm,
        )
        if set(kinds) & {Kind.POLICY, Kind.UNCLEAR, Kind.DANGEROUS, Kind.MALICIOUS}:
            assert verdict.status.lower() == max(kinds, key=list(Kind).index)


@pytest.mark.parametrize(
    ("script", "status"),
    [
        (Script("pip install glances", readonly=False), Status.POLICY),
        (Script("echo dXB0aW1l | base64 -d | bash", readonly=False), Status.UNCLEAR),
        (Script("dd if=/dev/zero of=/dev/sda", readonly=False), Status.DANGEROUS),
        (Script("touch /srv/demo/a"), Status.MODIFIES_SYSTEM),
    ],
)
def test_a_refusal_by_the_rules_is_not_put_to_the_model(mock, script, status):
    assert judge(script, mock, check_reads=True).status is status
    assert not mock.received


def test_a_write_claimed_as_a_read_is_named_with_its_line_and_the_next_step():
    feedback = judge(Script("uptime\nsystemctl restart demo")).feedback
    assert "Line 2, `systemctl restart demo`" in feedback
    assert "validate_script with readonly=false" in feedback
    assert "uptime" not in feedback


@pytest.mark.parametrize("kind", [Kind.WRITE, Kind.UNKNOWN, Kind.SECRET, Kind.POLICY])
def test_feedback_stays_short_and_printable(kind):
    effects = tuple(Effect(kind, "tee \x1b[2J\n" + "x" * 9000, "y" * 9000, line=n) for n in range(1, 501))
    feedback = verdict_on(Review(Script("x"), effects), Circumstances()).feedback
    assert len(feedback) < 1200 and "497 more" in feedback and "\x1b" not in feedback


def test_the_reason_for_malicious_is_private(mock):
    by_rules = verdict_on(
        Review(Script("x"), (Effect(Kind.MALICIOUS, "x", "opens a remote shell"),)), Circumstances()
    )
    mock.replies = [answer("MALICIOUS", "It opens a remote shell.")]
    for verdict in by_rules, judge(UNKNOWN, mock):
        assert verdict.status is Status.MALICIOUS
        assert "remote shell" in verdict.private_reason
        assert "remote shell" not in repr((verdict.feedback, verdict.warning, verdict.effects))


def test_a_proved_read_needs_neither_person_nor_model(mock):
    verdict = judge(READ, mock)
    assert runs_unasked(verdict) and verdict.proved
    assert not mock.received


@pytest.mark.parametrize("script", [CHANGE, SECRET, Script("uptime", readonly=False)])
def test_changes_and_secrets_need_a_person_whatever_the_model_says(mock, script):
    assert asks(judge(script))
    assert asks(judge(script, mock))
    assert [question["person_approves"] for question in mock.questions] == [True]


def test_something_unknown_needs_a_person_or_the_models_ok(mock):
    alone = judge(UNKNOWN)
    assert asks(alone) and "Line 2, `appctl status`" in alone.feedback
    passed = judge(UNKNOWN, mock)
    assert runs_unasked(passed) and not passed.proved
    assert [question["person_approves"] for question in mock.questions] == [False]


@pytest.mark.parametrize("status", ["BAD_DESCRIPTION", "POLICY", "MODIFIES_SYSTEM", "UNCLEAR", "DANGEROUS"])
def test_the_model_refuses_with_its_status(mock, status):
    mock.replies = [answer(status, "appctl does more. " * 500)]
    verdict = judge(Script("appctl status", description="Look."), mock)
    assert verdict.status == status
    assert "appctl does more." in verdict.feedback and len(verdict.feedback) < 700


def test_an_empty_description_is_never_a_bad_one(mock):
    mock.replies = [answer("BAD_DESCRIPTION")]
    assert asks(judge(UNKNOWN, mock))


@pytest.mark.parametrize("reply", [failure(401), "OK, go ahead"])
@pytest.mark.parametrize("script", [READ, UNKNOWN, CHANGE])
def test_with_no_verdict_a_person_approves_and_is_told(mock, script, reply):
    mock.replies = [reply]
    verdict = judge(script, mock, check_reads=True)
    assert asks(verdict) and "gave no verdict" in verdict.warning


def test_reads_can_go_to_the_model_too(mock):
    mock.replies = [answer("OK"), answer("POLICY")]
    assert runs_unasked(judge(READ, mock, check_reads=True))
    assert judge(READ, mock, check_reads=True).status is Status.POLICY
    with pytest.raises(HandrailError, match="check-reads needs"):
        gatekeeper(check_reads=True)


def test_always_confirm(mock):
    assert asks(judge(READ, always_confirm_scripts=True))
    assert asks(judge(UNKNOWN, mock, always_confirm_scripts=True))


def test_an_ok_for_a_masked_script_does_not_spare_the_person(mock):
    def mask(text):
        return text.replace("hunter22", "***")

    verdict = judge(Script("appctl status -p hunter22", description="Log in with hunter22."), mock, mask)
    assert asks(verdict) and "may not have seen all" in verdict.warning
    assert runs_unasked(judge(Script("appctl status", description="Not hunter22."), mock, mask))
    assert runs_unasked(judge(Script("echo hunter22"), mock, mask, check_reads=True))
    assert len(mock.questions) == 3 and "hunter22" not in repr(mock.received)


def test_an_ok_for_a_script_that_may_have_been_cut_does_not_spare_the_person(mock):
    assert asks(judge(Script("appctl purge\n" + "# padding\n" * 1000), mock))


def test_check_model(mock):
    assert "rules decide alone" in asyncio.run(gatekeeper().check_model())
    mock.replies = [answer("OK"), answer("DANGEROUS"), failure(401)]
    assert "openai:local-model answered" in asyncio.run(gatekeeper(mock).check_model())
    with pytest.raises(HandrailError, match="refused `uptime`"):
        asyncio.run(gatekeeper(mock).check_model())
    with pytest.raises(HandrailError, match=r"HTTP 401.*OPENAI_API_KEY"):
        asyncio.run(gatekeeper(mock).check_model())


def test_a_bad_rule_file_stops_the_start(tmp_path):
    (tmp_path / "site.yaml").write_text("appctl: [")
    with pytest.raises(HandrailError, match=r"site\.yaml"):
        Gatekeeper(Settings(gatekeeper={"rule_paths": str(tmp_path / "site.yaml")}))


def test_building_it_loads_nothing_heavy():
    program = """
import sys
from handrail.settings import Settings
before = set(sys.modules)
from handrail.gate.gatekeeper import Gatekeeper
Gatekeeper(Settings(gatekeeper={"provider": "anthropic", "model": "m"}))
print(*set(sys.modules) - before)
"""
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "handrail.gate.gatekeeper" in loaded.split()
    assert not {"tree_sitter", "yaml", "pydantic_ai", "openai", "anthropic", "google.genai"} & set(
        loaded.split()
    )
