"""What governs a new login and its becoming root, and the host's own tests of that way in."""

import contextlib
import glob
import grp
import ipaddress
import os
import pwd
import re
import shutil
import socket
import sys
import time
from fnmatch import fnmatchcase
from functools import partial
from typing import Dict, Iterator, List, Optional, Set, Tuple

from handrail.remote.running.tools import LOOK_SECONDS, TOOL_PATH, side_by_side, text_or_nothing, tool_output
from handrail.remote.running.units import ACCESS_UNITS

ACCESS_SETTINGS = """
    ssh/sshd_config* ssh/ssh_host_* ssh/moduli ssh/sshrc default/ssh sysconfig/sshd crypto-policies
    pam.d pam.conf security authselect environment default/locale login.defs nologin securetty shells
    sudoers sudoers.d sudo.conf sudo-ldap.conf doas.conf passwd shadow group gshadow nsswitch.conf
    profile profile.d bashrc bash.bashrc zsh zshenv zprofile zshrc csh.cshrc csh.login
    sssd krb5.conf krb5.conf.d krb5.keytab nslcd.conf nscd.conf ldap/ldap.conf openldap/ldap.conf samba/smb.conf
    ld.so.conf ld.so.conf.d ld.so.preload hosts hosts.allow hosts.deny resolv.conf fstab crypttab auto.master*
    network netplan NetworkManager sysconfig/network sysconfig/network-scripts iproute2 dhcp/dhclient* dhcpcd.conf
    systemd/network systemd/networkd.conf* systemd/resolved.conf* systemd/logind.conf* systemd/system/default.target
    wireguard openvpn dbus-1/system.conf dbus-1/system-local.conf
    nftables.conf nftables nftables.d sysconfig/nftables.conf sysconfig/ip*tables* iptables firewalld
    ufw/*.rules ufw/*.conf default/ufw ferm shorewall* fail2ban fapolicyd sysctl.conf sysctl.d
    selinux/config selinux/*/seusers selinux/*/logins
"""
ACCESS_ELSEWHERE = """
    /run/nologin /run/faillock/{user} /var/log/faillock/{user} /var/lib/faillock/{user} /run/systemd/network
    /usr/lib*/security /usr/lib/*/security /usr/lib*/libpam.so* /usr/lib/*/libpam.so* /usr/libexec/sudo
    /usr/libexec/openssh/sshd-* /usr/lib/openssh/sshd-* /usr/lib/pam.d
"""
LOGIN_DOT_FILES = """
    .ssh/authorized_* .ssh/rc .ssh/environment .profile .bashrc .bashrc.d .bash_profile .bash_login .zshenv .zprofile
    .zshrc .zlogin .cshrc .tcshrc .login .config/fish .k5login .pam_environment .google_authenticator .yubico
"""
SSHD_FILE_SETTINGS = """
    authorizedkeysfile authorizedprincipalsfile trustedusercakeys revokedkeys hostkey hostcertificate
"""
BANNER_SECONDS = 3
SSHD_COMMAND_SETTINGS = ("authorizedkeyscommand", "authorizedprincipalscommand", "forcecommand")
# sshd shuts a login out, or asks more of it, unless each of these has one of these values.
SSHD_OPEN_VALUES = {
    "pubkeyauthentication": "yes",
    "authenticationmethods": "any|publickey",
    "forcecommand": "none",
    "chrootdirectory": "none",
    "refuseconnection": "no",
    "maxsessions": "[1-9].*",
    "maxauthtries": "[1-9].*",
}
# PAM's modules may hang or crash, so they get a process of their own. No password is tried.
PAM_ACCOUNT_TEST = """
import ctypes as c, sys
pam, handle = c.CDLL("libpam.so.0"), c.c_void_p()
decline = c.CFUNCTYPE(c.c_int)(lambda: 19)
conversation = (c.c_void_p * 2)(c.cast(decline, c.c_void_p), None)
status = pam.pam_start(b"sshd", sys.argv[1].encode(), conversation, c.byref(handle))
status = status or pam.pam_set_item(handle, 3, b"ssh") or pam.pam_set_item(handle, 4, sys.argv[2].encode())
status = status or pam.pam_acct_mgmt(handle, 0x8000)
pam.pam_strerror.restype = c.c_char_p
print(pam.pam_strerror(handle, status).decode() if status else "")
"""


def login_account(user: str) -> pwd.struct_passwd:
    """This returns a user's entry, or a likely one if the host does not know them."""
    try:
        return pwd.getpwnam(user)
    except KeyError:
        return pwd.struct_passwd((user, "x", -1, -1, "", f"/home/{user}", "/bin/sh"))


def sshd_config_path() -> str:
    pid = text_or_nothing("/run/sshd.pid").strip()
    named = re.search(r"[ \0]-f[ \0]?(/[^ \0]+)", text_or_nothing(f"/proc/{pid}/cmdline")) if pid else None
    return named[1] if named else "/etc/ssh/sshd_config"


def settings_lines(pattern: str, seen: Set[str]) -> Iterator[Tuple[str, List[str]]]:
    """This yields the keyword and values of each line of sshd's or sudo's settings, following their includes."""
    for path in sorted(set(glob.glob(pattern)) - seen):
        seen.add(path)
        for keyword, rest in re.findall(
            r"^[ \t]*([#@]include\w*|\w+)[ \t=]+(.*)", text_or_nothing(path), re.M
        ):
            keyword = keyword.lower().lstrip("#@")
            values = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', rest.partition(" #")[0])]
            if keyword in ("include", "includedir"):
                base = os.path.dirname(path) if "sudoers" in path else "/etc/ssh"
                values = [os.path.join(base, value) for value in values]
                for value in values:
                    yield from settings_lines(value + "/*" if keyword == "includedir" else value, seen)
            yield keyword, values


def expand_sshd_path(value: str, account: pwd.struct_passwd) -> str:
    tokens = {"%h": account.pw_dir, "%u": account.pw_name, "%U": str(account.pw_uid), "%%": "%"}
    path = re.sub(r"%.", lambda token: tokens.get(token[0], token[0]), re.sub(r"^~/", "", value))
    return os.path.join(account.pw_dir, path)


def own_access_paths(account: pwd.struct_passwd) -> List[str]:
    """This returns the globs that depend on the host's settings and on the account."""
    config = sshd_config_path()
    globs = [config, *(os.path.join(glob.escape(account.pw_dir), name) for name in LOGIN_DOT_FILES.split())]
    for keyword, values in (*settings_lines(config, set()), *settings_lines("/etc/sudoers", set())):
        if keyword in ("include", "includedir"):
            globs += values
        elif keyword in SSHD_FILE_SETTINGS.split():
            globs += [expand_sshd_path(value, account) for value in values if value != "none"]
        elif keyword in SSHD_COMMAND_SETTINGS:
            globs += [value for value in values[:1] if value.startswith("/")]
    return globs


def access_paths(user: str) -> List[str]:
    """This returns absolute globs, each of which stands for itself and all that is below it."""
    globs = ["/etc/" + name for name in ACCESS_SETTINGS.split()] + own_access_paths(login_account(user))
    globs += ACCESS_ELSEWHERE.format(user=glob.escape(user)).split()
    linked = [
        path for pattern in (*globs, "/etc/pam.d/*") if "/usr/" not in pattern for path in glob.glob(pattern)
    ]
    globs += [glob.escape(real) for real in set(map(os.path.realpath, linked)) - set(linked)]
    for folder in ("/etc/systemd/system", "/run/systemd/system", os.path.realpath("/lib/systemd/system")):
        globs += [f"{folder}/{unit}.*" for unit in ACCESS_UNITS]
    globs += [f"/etc/systemd/system*/{place}{unit}.*" for unit in ACCESS_UNITS for place in ("", "*.wants/")]
    return sorted(set(globs) - {"/dev/null"})


def access_nodes(user: str) -> List[str]:
    """This returns the paths whose own mode, owner or content matters, whatever is below them."""
    account = login_account(user)
    programs = [
        shutil.which(name, path=TOOL_PATH) for name in ("sshd", "sudo", "doas", "sh", "bash", "python3")
    ]
    paths = [account.pw_shell or "/bin/sh", "/etc/ssh", "/dev/null", "/bin/sh", *filter(None, programs)]
    paths += [os.path.dirname(pattern).replace("[[]", "[") for pattern in own_access_paths(account)]
    nodes = {"/"}
    for path in {*paths, *map(os.path.realpath, paths)}:
        while path.startswith("/") and path not in nodes:
            nodes.add(path)
            path = os.path.dirname(path)
    return sorted(nodes)


def account_lines(text: str, user: str) -> List[str]:
    """This returns the lines of passwd, shadow, group or gshadow that bear on a login, on root or on sshd.

    A group's other members are left out, so that somebody else's joining it makes no difference.
    """
    names = {user, "root", "sshd"}
    primary = str(login_account(user).pw_gid)
    lines = []
    for line in text.splitlines():
        fields = line.split(":")
        if len(fields) == 4:
            members = sorted(names.intersection(fields[3].split(",")))
            if members or fields[0] in names or fields[2] == primary:
                lines.append(":".join([*fields[:3], ",".join(members)]))
        elif fields[0] in names or line.startswith(("+", "-")):  # the last two bring in NIS
            lines.append(line)
    return lines


def matches_sshd_pattern(text: str, pattern: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(text) in ipaddress.ip_network(pattern)
    return fnmatchcase(text, pattern.replace("[", "[[]"))


def matches_sshd_user(user: str, client: str, pattern: str) -> bool:
    name, _, hosts = pattern.rpartition("@") if "@" in pattern else (pattern, "", "*")
    matching = [host for host in hosts.split(",") if matches_sshd_pattern(client, host.lstrip("!"))]
    allowed = bool(matching) and not any(host.startswith("!") for host in matching)
    return allowed and matches_sshd_pattern(user, name)


def sshd_rule_problems(
    account: pwd.struct_passwd, client: str, settings: Dict[str, List[str]]
) -> Iterator[str]:
    groups = []
    for gid in os.getgrouplist(account.pw_name, account.pw_gid):
        with contextlib.suppress(KeyError):
            groups.append(grp.getgrgid(gid).gr_name)
    for noun, matches in (
        ("Users", partial(matches_sshd_user, account.pw_name, client)),
        ("Groups", lambda pattern: any(matches_sshd_pattern(group, pattern) for group in groups)),
    ):
        allowed, denied = (settings.get(verb + noun.lower(), []) for verb in ("allow", "deny"))
        if any(map(matches, denied)):
            yield f"sshd's Deny{noun} shuts {account.pw_name} out"
        if allowed and not any(map(matches, allowed)):
            yield f"sshd's Allow{noun} leaves {account.pw_name} out"
    root_rule = {"permitrootlogin": "yes|.*-password"} if account.pw_uid == 0 else {}
    for keyword, open_values in {**SSHD_OPEN_VALUES, **root_rule}.items():
        if keyword in settings and not any(re.fullmatch(open_values, value) for value in settings[keyword]):
            yield f"sshd has {keyword} {' '.join(settings[keyword])}"


def run_as_login(account: pwd.struct_passwd, *argv: str) -> str:
    become = ("setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--init-groups")
    return tool_output(*(become if os.geteuid() != account.pw_uid else ()), *argv)


def key_file_problem(account: pwd.struct_passwd, path: str, strict: bool) -> str:
    """StrictModes looks at the file and at each directory above it, as far as the home directory."""
    try:
        if not re.search(r"^\s*[^#\s]", run_as_login(account, "head", "-c1M", "--", path), re.M):
            return f"{path} holds no key"
    except OSError:
        return f"{path} cannot be read"
    path, top = os.path.realpath(path), (os.path.realpath(account.pw_dir), "/")
    while strict:
        status = os.stat(path)
        if status.st_uid not in (0, account.pw_uid) or status.st_mode & 0o022:
            return f"StrictModes rejects the owner or mode of {path}"
        strict, path = path not in top, os.path.dirname(path)
    return ""


def sshd_problems(account: pwd.struct_passwd, client: str, server: str, port: str) -> List[str]:
    """`sshd -T` makes the tests of `sshd -t`, and then prints the settings that hold for this connection."""
    connection = f"user={account.pw_name},host={client},addr={client},laddr={server},lport={port}"
    program = shutil.which("sshd", path=TOOL_PATH) or "sshd"
    settings: Dict[str, List[str]] = {}
    for line in tool_output(program, "-T", "-f", sshd_config_path(), "-C", connection).splitlines():
        keyword, _, values = line.partition(" ")
        settings.setdefault(keyword.lower(), []).extend(values.split())
    problems = list(sshd_rule_problems(account, client, settings))
    files = [expand_sshd_path(value, account) for value in settings.get("authorizedkeysfile", [])]
    faults = [key_file_problem(account, path, settings["strictmodes"] == ["yes"]) for path in files]
    elsewhere = any(
        settings.get(key, ["none"]) != ["none"] for key in ("authorizedkeyscommand", "trustedusercakeys")
    )
    if all(faults) and not elsewhere:
        problems.append(faults[0] if faults else "sshd has no key file")
    if settings.get("usepam") == ["yes"]:
        refusal = tool_output(sys.executable, "-ISc", PAM_ACCOUNT_TEST, account.pw_name, client).strip()
        if refusal:
            problems.append(f"PAM refuses the account: {refusal}")
    elif f"\n{account.pw_name}:!" in "\n" + text_or_nothing("/etc/shadow"):
        problems.append("the account is locked")
    return problems


def banner_problems(server: str, port: str) -> List[str]:
    with contextlib.suppress(OSError), socket.create_connection((server, int(port)), BANNER_SECONDS) as sshd:
        if b"SSH-" in sshd.recv(1024):
            return []
    return [f"sshd does not answer on {server} port {port}"]


def account_problems(account: pwd.struct_passwd) -> List[str]:
    problems = []
    expiry = re.search(
        rf"^{re.escape(account.pw_name)}:(?:[^:\n]*:){{6}}(\d+):", text_or_nothing("/etc/shadow"), re.M
    )
    if expiry and int(expiry[1]) <= time.time() / 86400:
        problems.append("the account has expired")
    if account.pw_uid:
        problems += [
            f"{path} forbids logins" for path in ("/etc/nologin", "/run/nologin") if os.path.exists(path)
        ]
    # bash reads .bashrc for a command only when it takes sshd to be its parent.
    variables = (f"HOME={account.pw_dir}", f"USER={account.pw_name}", "SSH_CLIENT=127.0.0.1 0 22")
    with contextlib.suppress(OSError):
        if "ready" in run_as_login(
            account, "env", *variables, account.pw_shell or "/bin/sh", "-c", "echo ready"
        ):
            return problems
    return [*problems, f"the shell {account.pw_shell} does not run commands"]


def sudo_problems(account: pwd.struct_passwd) -> List[str]:
    """sudo mails an alert when it refuses, so it is tried only where its own listing says that it will agree."""
    if account.pw_uid == 0:
        return []
    if os.geteuid() != 0:
        return ["sudo was not tested, for want of root"]
    listing = " ".join(tool_output("sudo", "-n", "-l", "-U", account.pw_name).split())
    rules = re.findall(r"\((?:[^():]*, )?(?:ALL|root)\b[^()]*\) ((?:[^()]*[:,] )?!?)ALL\b", listing)
    if not rules or rules[-1].endswith("!"):
        return [f"sudo does not let {account.pw_name} become root"]
    tags = re.findall(r"\b(?:NO)?PASSWD:", rules[-1])  # the last rule that matches wins
    if not (tags[-1] == "NOPASSWD:" if tags else "!authenticate" in listing):
        return ["sudo asks for a password"]
    if re.findall(r"!?requiretty", listing)[-1:] == ["requiretty"]:
        return ["sudo asks for a tty"]
    run_as_login(account, "sudo", "-n", "sh", "-c", ":")
    return []


def sshd_refusals(user: str, ssh_connection: str) -> Optional[List[str]]:
    """This returns why sshd's settings on the disk would turn the login away, or None if that cannot be told."""
    with contextlib.suppress(OSError, ValueError):
        client, _, server, port = ssh_connection.split()
        return sshd_problems(login_account(user), client, server, port)
    return None


def login_problems(user: str, ssh_connection: str) -> List[str]:
    """This returns what stands in the way of a login like the one in $SSH_CONNECTION, or from the host itself."""
    account = side_by_side({user: partial(pwd.getpwnam, user)})[0].get(user)
    if not account:
        return [f"the host does not know the user {user}"]
    listed = [
        values[0]
        for keyword, values in settings_lines(sshd_config_path(), set())
        if keyword == "port" and values
    ]
    client, _, server, port = ssh_connection.split() or ("127.0.0.1", "", "127.0.0.1", [*listed, "22"][0])
    found, errors = side_by_side(
        {
            "the connection": partial(banner_problems, server, port),
            "sshd": partial(sshd_problems, account, client, server, port),
            "the account": partial(account_problems, account),
            "sudo": partial(sudo_problems, account),
        },
        LOOK_SECONDS + 1,
    )
    failed = [f"the test of {name} fails: {error}" for name, error in errors.items()]
    return [problem for problems in found.values() for problem in problems] + failed
