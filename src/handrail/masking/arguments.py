"""This module finds secrets after well-known programs' short options. `assignments` has the long ones."""

import re
from collections.abc import Iterator

from handrail.masking import values
from handrail.masking.scan import Scan, Span

OPTION = re.compile(r" -(?:[pPawuUk]|-(?:proxy-)?user\b)")
# The program, and what leads from its option to the secret.
PROGRAMS = {
    r"mysql\w*|mariadb[\w-]*|mariabackup|xtrabackup|7za?": r"-p",
    r"sshpass(?= *$)|mongo\w*|(?:docker|podman|buildah|skopeo|oc|az|registry) login|useradd|usermod": r"-p ?",
    r"redis-\w+|valkey-\w+": r"-a ",
    r"\w*ldap\w+|ds(?:conf|idm)": r"-w ?",
    r"ipmitool|sqlcmd|zip|unzip|mosquitto_[ps]ub|ssh-keygen": r"-P ?",
    r"openssl (?:enc|aes\S*)": r"-k ",
    r"curl": r"""(?:-[uU] ?|--(?:proxy-)?user[ =])["']?[^\s:]{0,80}:""",
    r"lftp": r"""(?:-u ?|--user[ =])["']?[^\s,]{0,80},""",
    r"smbclient|rpcclient|net (?:ads|rpc)|samba-tool": r"""(?:-U ?|--user[ =])["']?[^\s%]{0,80}%""",
}
_PROGRAMS = [(re.compile(rf"\b(?:{name})(?![^ ])"), re.compile(lead)) for name, lead in PROGRAMS.items()]
ANY_PROGRAM = re.compile(r"mysql|maria|xtrab|7z|sshpass|mongo|login|user[am]|redis|valkey|ldap|ds[ci]|ipmi|sqlcmd"
    r"|zip|mosq|keygen|openssl|curl|lftp|smbc|rpcc|net [ar]|samba")  # fmt: skip
COMMAND_END = re.compile(r".*(?:[|;]|&&) ")


def find(scan: Scan) -> Iterator[Span]:
    done = 0
    for option in OPTION.finditer(scan.text):
        at = option.start() + 1
        if at < done or not ANY_PROGRAM.search(command := scan.before(at)):
            continue
        if earlier := COMMAND_END.match(command):
            command = command[earlier.end() :]
        for program, lead in _PROGRAMS:
            if (found := lead.match(scan.text, at)) and program.search(command):
                rest = scan.after(found.end())
                if not values.harmless(rest[slice(*values.word(rest, 0))]):
                    yield (span := values.word(scan.text, found.end()))
                    done = span[1]
                break
