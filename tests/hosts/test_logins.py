"""Getting in: keys, host keys, jump hosts, odd accounts and hosts in trouble."""

import socket
import subprocess
from types import SimpleNamespace

import pytest

from tests.client import Answer, allow

HUNG_MOUNT = """
mknod -m666 /dev/fuse c 10 229 2>/dev/null; mkdir -p /mnt/hung
systemd-run -q --unit=hung sh -c 'exec 3<>/dev/fuse
    mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other hung /mnt/hung; exec sleep infinity'
"""


@pytest.fixture
def configured(host, connect, tmp_path):
    """A client whose SSH config has these lines for the host, ahead of the usual ones."""

    def configured(lines, *flags, **options):
        config = tmp_path / "own_config"
        config.write_text(f"{lines}\n{host.ssh_config.read_text() if options.pop('usual', True) else ''}")
        return connect(SimpleNamespace(ssh_config=config, number=0), *flags, **options)

    return configured


def new_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", passphrase, "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


def test_unknown_and_changed_host_keys_are_refused_whatever_the_ssh_config_says(host, configured, tmp_path):
    known = tmp_path / "known hosts 100%"
    client = configured("StrictHostKeyChecking no", "--known-hosts-path", known)
    assert "host key is unknown" in client.error("get_disk_usage", host="web1")
    known.write_text(f"{host.address} {new_key(tmp_path / 'other')}")
    assert "host key has changed" in client.error("get_disk_usage", host="web1")
    configured("", "--known-hosts-path", known, "--no-verify-host-keys").ok("get_disk_usage", host="web1")
    known.write_text(host.known_hosts.read_text())
    client.ok("get_disk_usage", host="web1")


def test_a_key_with_a_passphrase_and_a_refused_one(host, configured, tmp_path):
    key = tmp_path / "key"
    host.run(f"echo '{new_key(key, 'it is $ecret')}' >>/home/plain/.ssh/authorized_keys")
    lines = f"HostName {host.address}\nUserKnownHostsFile {host.known_hosts}"
    flags = ("--ssh-key-path", key, "--user", "plain")
    for env in ({}, {"LINUX_MCP_KEY_PASSPHRASE": "wrong"}):
        assert "login was refused" in configured(lines, *flags, usual=False, env=env).error(
            "get_disk_usage", host="a"
        )
    client = configured(lines, *flags, usual=False, env={"LINUX_MCP_KEY_PASSPHRASE": "it is $ecret"})
    assert client.ok("run_command", command="id -un", host="a").text.startswith("plain\n")


def test_a_host_that_accepts_and_never_speaks(configured):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = configured(f"Host mute\n Port {silent.getsockname()[1]}\nHost *", "--command-timeout", 1)
        said = client.error("run_command", command="id", host="mute")
    assert "Could not connect to mute" in said and "connection timed out" in said


def test_a_jump_host_works_and_the_hop_that_fails_is_named(host, configured):
    inner = f"HostName 127.0.0.1\n HostKeyAlias {host.address}\n User plain\n"
    inner += f"IdentityFile {host.key}\n UserKnownHostsFile {host.known_hosts}"
    client = configured(
        f"Host inner\n ProxyJump web1\n {inner}\nHost closed\n ProxyJump web1\n Port 9\n {inner}\n"
        f"Host behind-dead\n ProxyJump web1:9\n {inner}\nHost *"
    )
    assert client.ok("run_command", command="id -un", host="inner").text.startswith("plain\n")
    assert "jump host was reached" in client.error("get_disk_usage", host="closed")
    assert f"{host.address} port 9" in client.error("get_disk_usage", host="behind-dead")


@pytest.mark.parametrize("name", ["-oProxyCommand=id", "a b", "root@web1", "web1\n", "$(id)", ""])
def test_a_host_name_is_only_a_name(client, name):
    assert "not a host name" in client.error("get_disk_usage", host=name)


@pytest.mark.parametrize("shell", ["bash", "tcsh", "zsh", "dash"])
def test_banners_noisy_rc_files_locales_and_other_login_shells(host, configured, shell):
    host.run(f"""useradd -m -p '*' -s /usr/bin/{shell} {shell}; cd ~{shell}; cp -r ~plain/.ssh .; chown -R {shell} .
        printf 'echo Welcome; printf unended; ls /absent\\n' | tee .bashrc .cshrc .zshenv
        echo 'Authorised use only' >/etc/banner; echo LANG=de_DE >/etc/default/locale
        echo Banner /etc/banner >/etc/ssh/sshd_config.d/banner.conf; kill -HUP $(cat /run/sshd.pid)""")
    host.wait_until("ss -Hltn sport = 22 | grep .")
    client = configured(f"User {shell}\nRequestTTY force\nRemoteCommand tmux")
    token = client.propose("echo 42", readonly=True)["token"]
    answer = client.ok("run_script", token=token).data
    assert (answer["result"], answer["stderr"]) == ("42\n", "")
    assert "No such file" in client.error("run_command", command="ls /absent", host="web1")


def test_sudo_can_be_turned_off(host, connect):
    text = connect(host, "--no-use-sudo").ok("run_command", command="id -un", host="web1").text
    assert text.startswith("admin\n") and "sudo is turned off" in text


def test_a_hung_mount_ends_within_the_timeout_and_spares_other_calls(boot, connect):
    with boot() as host:
        host.run(HUNG_MOUNT)
        try:
            host.wait_until("grep /mnt/hung /proc/mounts")
            client = connect(host, elicit=allow)
            stuck = {
                login: client.start("run_command", command="echo before; ls /mnt/hung", host=login, timeout=2)
                for login in ("web1", "web1-plain")
            }
            for login, call in stuck.items():
                said = Answer.of(call.result()).text
                assert said.startswith("before\n") and "timed out" in said
                client.ok("run_command", command="uptime", host=login)
            assert (
                not client.change("touch /srv/a").is_error and "create /srv/a" in client.questions[0].message
            )
        finally:
            host.run("systemctl stop hung")


def test_a_host_whose_disks_are_full(boot, connect):
    with boot() as host:
        host.run("""for place in /tmp /var/tmp /var/lib /var/log /dev/shm /home/plain/.local; do mkdir -p $place
            mount -t tmpfs -o size=1m,mode=1777 full $place; cat /dev/zero >$place/hog || true; done""")
        client = connect(host, elicit=allow)
        for login in ("web1", "web1-plain"):
            assert client.ok("run_command", command="cat <<E\nhere\nE", host=login).text.startswith("here\n")
        assert not client.change("rm /var/log/hog").is_error and not host.exists("/var/log/hog")


def test_hosts_are_reached_though_tmpdir_is_too_long_for_a_socket(host, connect, tmp_path):
    (temporary := tmp_path / ("long" * 30)).mkdir()
    connect(host, env={"TMPDIR": str(temporary)}).ok("get_disk_usage", host="web1")


def test_a_sudo_that_logs_all_or_insists_on_a_terminal(host, connect):
    try:
        host.run("echo 'Defaults use_pty,log_input,log_output,umask=077' >/etc/sudoers.d/strict")
        client = connect(host, elicit=allow)
        assert client.ok("run_command", command="echo a >/dev/stdout", host="web1").text.startswith("a\n")
        assert "0600 root:root" in client.change("touch /srv/logged").text
        host.run("echo 'Defaults requiretty' >/etc/sudoers.d/strict")
        assert "without root" not in connect(host).ok("run_command", command="uptime", host="web1").text
    finally:
        host.run("rm /etc/sudoers.d/strict")
