"""Units: what a change is blamed for, whether they survive it, and putting them back."""

import uuid

import pytest

from tests.running.driver import assert_undone, change_and_undo, evaluate

UNITS = "/etc/systemd/system"


@pytest.fixture
def service(host):
    """Makes a service and returns its name."""
    names = []

    def make(settings="ExecStart=sleep infinity", unit="", start=True):
        names.append(name := f"demo-{uuid.uuid4().hex[:6]}.service")
        host.run(f"echo '[Unit]\n{unit}\n[Service]\n{settings}' >{UNITS}/{name}")
        if start:
            host.run(f"systemctl start {name}")
        return name

    yield make
    host.run(f"systemctl stop 'demo-*'; cd {UNITS}; rm -rf demo-*; systemctl reset-failed", check=False)


def actions(outcome):
    return {each["subject"]: each["action"] for each in outcome["altered"]}


def test_each_action_is_observed_and_reversed_with_no_help_from_the_intent(host, service):
    stopped, restarted, started = service(), service(), service(start=False)
    outcome = change_and_undo(
        host,
        f"systemctl stop {stopped}; systemctl restart {restarted}; systemctl start {started}; "
        "systemctl reload nginx; systemctl daemon-reload",
        look=f"systemctl is-active {stopped} {restarted} {started}",
    )
    assert actions(outcome) == {
        stopped: "stopped",
        restarted: "restarted",
        started: "started",
        "nginx.service": "reloaded",
    }
    assert not any(each["access"] for each in outcome["altered"])
    assert_undone(outcome)


def test_the_hosts_own_life_is_not_blamed_on_the_change(host, service):
    looping = service("ExecStart=sleep 0.1\nRestart=always\nRestartSec=0.1", "StartLimitIntervalSec=0")
    timed = service(start=False)
    host.run(f"echo '[Timer]\nOnActiveSec=1h' >{UNITS}/{(timer := timed.replace('.service', '.timer'))}")
    once = service("Type=oneshot\nExecStart=false", start=False)
    host.run(f"systemctl start {timer}")
    host.wait_until(f"[ $(systemctl show -p NRestarts --value {looping}) -gt 2 ]")
    outcome = change_and_undo(
        host,
        f"systemctl start {timed} {once} user@1001; hostnamectl; systemd-run -u handrail-0123456789 sleep 1; sleep 0.5",
        unknown=True,
    )
    assert (outcome["altered"], outcome["failed"]) == ([], [])


def test_a_reload_that_systemd_does_not_see_is_repeated(host):
    site = "/etc/nginx/conf.d/demo.conf"
    outcome = change_and_undo(
        host,
        f"echo 'server {{ listen 81; return 200 new; }}' >{site}; nginx -s reload",
        units={"ngin*": "reload", "absent.service": "reload", "not a name@": "stop"},
        paths=[site],
        meanwhile="until curl -s localhost:81; do sleep 0.05; done",
        restore=f"rm {site}",
    )
    assert actions(outcome) == {"nginx.service": "reloaded"}
    assert (outcome["failed"], outcome["errors"]) == ([], [])
    host.wait_until("! curl -s localhost:81")


@pytest.mark.parametrize(
    "policy", ["Restart=no", "Restart=always\nRestartSec=0", "Restart=always\nRestartSec=1h"]
)
def test_a_service_that_dies_after_its_restart_is_found_and_revived(host, service, policy):
    name = service(f"ExecStart=sleep infinity\n{policy}")
    path = f"{UNITS}/{name}"
    outcome = change_and_undo(
        host,
        f"cp {path} /tmp/unit; sed -i 's/infinity/soon/' {path}; systemctl daemon-reload; systemctl restart {name}",
        units={name: "restart"},
        paths=[path],
        restore=f"cp /tmp/unit {path}",
        look=f"systemctl is-active {name}",
    )
    assert [each["unit"] for each in outcome["failed"]] == [name]
    assert "invalid time interval" in outcome["failed"][0]["log"]
    assert (outcome["errors"], outcome["looks"][2]) == ([], "active\n")


def test_what_the_script_means_to_stop_has_not_failed(host, service):
    base = service()
    dependent = service(unit=f"Requires={base}")
    outcome = change_and_undo(
        host,
        f"systemctl stop {base}",
        units={base: "stop"},
        unknown=True,
        look=f"systemctl is-active {base} {dependent}",
    )
    assert (outcome["failed"], actions(outcome)) == ([], {base: "stopped", dependent: "stopped"})
    assert_undone(outcome)


@pytest.mark.parametrize("unknown", [True, False])
def test_only_unknown_commands_answer_for_any_service(host, service, unknown):
    name = service()
    outcome = change_and_undo(host, f"systemctl stop {name}", unknown=unknown)
    assert [each["unit"] for each in outcome["failed"]] == ([name] if unknown else [])


def test_a_unit_that_will_not_come_back_is_reported_and_the_rest_go_on(host, service):
    broken, sound = service("ExecStart=sleep infinity\nExecStartPre=test ! -e /tmp/broken"), service()
    outcome = change_and_undo(host, f"systemctl stop {broken} {sound}; touch /tmp/broken")
    assert [each["subject"] for each in outcome["errors"]] == [broken]
    assert host.run(f"systemctl is-active {sound}") == "active"


def test_a_repaired_service_is_stopped_again_without_complaint(host, service):
    name = service("ExecStart=sleep infinity\nExecStartPre=test -e /tmp/repaired", start=False)
    host.run(f"systemctl start {name}", check=False)
    outcome = change_and_undo(host, f"touch /tmp/repaired; systemctl restart {name}", units={name: "restart"})
    assert (actions(outcome), outcome["errors"]) == ({name: "started"}, [])


def test_a_later_stop_is_somebodys_work_and_a_later_restart_is_not(host, service):
    one, other = service(), service()
    outcome = change_and_undo(
        host, f"systemctl restart {one} {other}", meanwhile=f"systemctl stop {one}; systemctl restart {other}"
    )
    assert [each["subject"] for each in outcome["later"]] == [one]


def test_sshd_is_known_by_its_alias_and_governs_access(host):
    outcome = change_and_undo(
        host, "systemctl stop sshd", {"sshd.service": "stop"}, look="systemctl is-active ssh"
    )
    assert [(each["subject"], each["access"]) for each in outcome["altered"]] == [("ssh.service", True)]
    assert outcome["failed"] == []
    assert_undone(outcome)


def test_units_are_put_back_without_dbus(host):
    outcome = change_and_undo(
        host,
        "systemctl stop dbus.socket dbus.service cron",
        look="systemctl is-active dbus cron systemd-logind",
    )
    assert_undone(outcome)


def test_what_a_plain_user_cannot_see_is_not_taken_for_empty(host):
    state = evaluate(host, "state", "capture_state()", runner="runuser -u plain --")
    assert state["nftables"] is None
    assert "not permitted" in state["unseen"]["nftables"]
    assert state["units"]["nginx.service"]["state"] == "active"
