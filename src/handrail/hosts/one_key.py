"""This program becomes `ssh` with the config's way to a host, but none of the config's keys and certificates.

OpenSSH adds IdentityFile and CertificateFile lines to those on its command line, and no option turns them
off. So this asks `ssh -G` what the config says, and passes on the route and the host key checks alone.

Usage: one_key.py [-F CONFIG] SSH_OPTIONS -- NAME COMMAND
"""

import os
import re
import shlex
import subprocess
import sys

KEPT = """
    hostname port addressfamily bindaddress bindinterface proxycommand proxyusefdpass proxyjump compression ipqos
    hostkeyalias userknownhostsfile globalknownhostsfile knownhostscommand revokedhostkeys checkhostip
    verifyhostkeydns ciphers macs kexalgorithms hostkeyalgorithms casignaturealgorithms rekeylimit
    pubkeyacceptedalgorithms pubkeyacceptedkeytypes requiredrsasize
"""
NO_CONFIG = ["-F", os.devnull]


def resolved(words: list[str]) -> dict[str, str]:
    asked = subprocess.run(["ssh", "-G", *words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if asked.returncode:
        sys.exit(asked.returncode)
    return dict(line.partition(" ")[::2] for line in os.fsdecode(asked.stdout).splitlines())


def option(name: str, value: str, config: list[str]) -> str:
    if name == "proxyjump":  # spelt out, since ssh would hand the empty config on to the jump host
        earlier, _, last = value.rpartition(",")
        jump = shlex.join(["ssh", *config, *(["-J", earlier] if earlier else []), f"ssh://{last}"])
        return f"-oProxyCommand={jump.replace('%', '%%')} -W '[%h]:%p'"
    if name.endswith("knownhostsfile"):
        value = " ".join(f'"{path}"' for path in re.split(r" (?=[/~])", value))
    return f"-o{name}={value.replace('%', '%%') if name == 'hostname' else value}"


def main(words: list[str]) -> None:
    config, words = (words[:2], words[2:]) if words[0] == "-F" else ([], words)
    wanted, usual = resolved([*config, *words]), resolved([*NO_CONFIG, *words])
    # Only what differs: naming even the usual host key algorithms changes which one ssh prefers.
    route = [
        option(name, wanted[name], config)
        for name in KEPT.split()
        if wanted.get(name) not in (None, usual.get(name))
    ]
    os.execvp("ssh", ["ssh", *NO_CONFIG, *route, *words])


if __name__ == "__main__":
    main(sys.argv[1:])
