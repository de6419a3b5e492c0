"""read_file, read_log_file and the listings, on a real host."""

import gzip
import json
import re

import pytest

from handrail.masking import MASK

ODD_NAMES = ["-rf", "a b", "it's", 'say "hi"', "{x}", "$(touch pwned)", "back\\slash", "日本語", "*"]


def read(client, path, host="web1", **arguments):
    return client.ok("read_file", host=host, path=path, **arguments).text


def test_a_small_file_comes_back_as_it_is(client, put):
    for content in ("", "one", "one\n", "\n\n", "a\r\nb\r\n", "grüß\ttab\n"):
        answer = client.ok("read_file", host="web1", path=put("/srv/small", content))
        assert answer.data == {"result": content}
    assert read(client, put("/srv/bytes", b"caf\xe9 \0\x1b[31m\n")) == "caf\\xe9 \\x00\\x1b[31m\n"
    assert "MemTotal" in read(client, "/proc/meminfo")
    assert read(client, "/proc/meminfo", start_line=2, end_line=2).startswith("MemFree")


def test_a_compressed_log_is_read_and_searched(client, put):
    lines = (f"{n} {'timeout password=swordfish' if n % 100 == 0 else 'ok'}\n" for n in range(1, 5001))
    log = "".join(lines).encode()
    path = put("/var/log/old.log.2.gz", gzip.compress(log))
    assert read(client, path, search="timeout").count(f"timeout password={MASK}") == 50
    assert read(client, path, start_line=1000, end_line=1001) == f"1000 timeout password={MASK}\n1001 ok\n"
    assert read(client, path, start_line=2, end_line=2) == "2 ok\n"
    assert read(client, path).startswith("1 ok\n")
    for name, content, said in [
        ("cut.gz", gzip.compress(log)[:2000], "unexpected end of file"),
        ("etc.tar.gz", gzip.compress(log), "an archive"),
        (".netrc.gz", gzip.compress(log), "credentials"),
    ]:
        assert said in client.error(
            "read_file", host="web1", path=put(f"/srv/{name}", content), search="absent"
        )


def test_any_name_is_only_a_name(client, host, put):
    for name in ODD_NAMES:
        assert read(client, put(f"/srv/odd/{name}", name)) == name
    host.run(r"touch /srv/odd/$'two\nlines' /srv/odd/$'caf\351'; mkdir '/srv/odd/-d ir'")
    listed = client.ok("list_files", host="web1", path="/srv/odd").data["nodes"]
    assert {node["name"] for node in listed} == {*ODD_NAMES, "two\nlines", "caf\\xe9"}
    sized = client.ok("list_directories", host="web1", path="/srv/odd", order_by="size").data
    assert [node["name"] for node in sized["nodes"]] == ["-d ir"]
    assert not host.run("find / -xdev -name pwned")


def test_what_is_no_regular_file_is_refused_by_its_kind(client, host):
    host.run("mkfifo /srv/pipe; ln -s /srv/pipe /srv/to-pipe; install -m600 /dev/null /srv/private")
    for path, said in {
        "/srv/pipe": "fifo",
        "/srv/to-pipe": "fifo",
        "/dev/zero": "character special",
        "/etc": "directory",
        "/srv/nothing": "No such file",
        "/srv/private": "Permission denied. Give this login access",
        "/root/x": "Permission denied",
        "etc/hosts": "absolute",
        "/etc/../etc/hosts": "absolute",
    }.items():
        assert said in client.error("read_file", host="web1", path=path)


def test_credentials_are_refused_by_every_route(client, host):
    host.run("""mkdir -p /srv/in /root/.aws; echo plain >/root/.aws/config; cd /srv/in
        ln -s /etc/shadow soft; ln -s /root/.aws folder; ln -s /proc/1/environ env; touch /etc/shadow
        ln /etc/shadow hard; touch bound; mount --bind /etc/gshadow bound
        echo gone >/root/.pgpass; systemd-run -qu holder sh -c 'exec sleep 600 </root/.pgpass'""")
    pid = host.run("systemctl show --value -p MainPID holder")
    host.wait_until(f"readlink /proc/{pid}/fd/0 | grep pgpass")
    host.run("rm /root/.pgpass")
    routes = [
        "/etc/shadow",
        "//etc/./shadow",
        "/proc/self/environ",
        "/proc/1/root/etc/shadow",
        f"/proc/{pid}/fd/0",
    ]
    for path in routes + [f"/srv/in/{name}" for name in ("soft", "folder/config", "env", "hard", "bound")]:
        for how in ({}, {"start_line": 2}, {"search": "root"}):
            assert "credentials" in client.error("read_file", host="web1-root", path=path, **how), path
    assert read(client, "/root/.ssh/authorized_keys", host="web1-root").startswith("ssh-ed25519")


def test_a_link_that_keeps_changing_never_yields_the_credential(client, host):
    host.run("""mkdir -p /root/.kube; echo forbidden >/root/.kube/config; echo harmless >/srv/harmless
        ln -s /srv/harmless /srv/flip; systemd-run -qu flip sh -c \
        'while :; do ln -sf /root/.kube/config /srv/flip; ln -sf /srv/harmless /srv/flip; done'""")
    try:
        answers = [client.call("read_file", host="web1-root", path="/srv/flip").text for _ in range(100)]
    finally:
        host.run("systemctl stop flip")
    assert not any("forbidden" in text for text in answers)


def test_the_servers_own_keys_and_state_are_refused(connect, tmp_path):
    own, named, state = tmp_path / "identity", tmp_path / "viewer", tmp_path / "state"
    state.mkdir(mode=0o700)
    for file in (own, named, state / "note", tmp_path / "state-of-play"):
        file.touch(0o600)
        file.write_text("text")
    (tmp_path / "soft").symlink_to(state)
    (tmp_path / "hard").hardlink_to(own)
    local = {"host": "localhost", "tools": ["*"], "all_users": True, "action": "local"}
    remote = local | {"host": "*", "action": "ssh_key", "ssh_key": {"path": str(named), "user": "viewer"}}
    (policy := tmp_path / "policy.yaml").write_text(json.dumps({"rules": [local, remote]}))
    client = connect("--ssh-key-path", own, "--state-dir", state, "--policy-path", policy)
    for name in ("identity", "viewer", "state/note", "soft/note", "hard"):
        assert "own keys" in client.error("read_file", host="localhost", path=f"{tmp_path}/{name}")
    assert read(client, f"{tmp_path}/state-of-play", host="localhost") == "text"


def test_no_range_or_search_steps_around_the_mask(client, put, private_key):
    body = private_key.split("\n")[1:-1]
    path = put(
        "/srv/app.conf", f"name=shop\npassword=abcdef123\n{private_key}\nsecret: |\n  one\n  tango\nend\n"
    )
    for number in range(3, len(body) + 4):
        for column in (1, 20):
            shown = read(client, path, start_line=number, end_line=number, start_column=column)
            assert not any(line[-12:] in shown for line in body)
    assert "abcdef" not in read(client, path, start_line=2, start_column=10)
    assert "tango" not in read(client, path, start_line=len(body) + 7)
    nothing = read(client, path, search="password=z")
    assert "No line matches" in nothing
    for guess in ("password=a", body[5][:9], body[-1][:6], "tango"):
        assert read(client, path, search=guess) == nothing
    assert read(client, path, search="PASSWORD") == f"2: password={MASK}"


def test_matches_inside_secrets_do_not_end_a_search(client, put):
    path = put("/srv/many.log", "login password=abcdef123 ok\n" * 30_000 + "plain abcdef\n")
    assert read(client, path, search="abcdef") == "30001: plain abcdef"


def test_a_file_of_any_size_is_read_in_parts(client, host):
    host.run("seq -f 'line %.0f of the big file' 1000000 >/srv/big")
    assert "start_line" in client.error("read_file", host="web1", path="/srv/big")
    assert (
        read(client, "/srv/big", start_line=999_999)
        == "line 999999 of the big file\nline 1000000 of the big file\n"
    )
    assert read(client, "/srv/big", start_line=7, end_line=7) == "line 7 of the big file\n"
    assert "fewer than" in client.error("read_file", host="web1", path="/srv/big", start_line=1_000_001)
    assert 45_000 < len(read(client, "/srv/big", end_line=1_000_000)) < 60_000
    found = read(client, "/srv/big", search="LINE 987654 |line 12 ")
    assert found == "12: line 12 of the big file\n987654: line 987654 of the big file"
    assert read(client, "/srv/big", search="5 of", start_line=500, end_line=515).count("\n") == 1
    *rows, more = read(client, "/srv/big", search="000 of").split("\n")
    assert rows == [f"{n}000: line {n}000 of the big file" for n in range(1, len(rows) + 1)]
    assert f"start_line={len(rows) + 1}000" in more


def test_following_the_notes_yields_the_whole_file(client, put):
    content = "".join(f'{n} "é" {"x" * (n % 90)}\n' for n in range(700)) + "日本" * 20_000 + "\nlast"
    path, pieces, position = put("/srv/paged", content), [], {}
    while True:
        text = read(client, path, **position)
        assert len(text.encode()) <= 10_000
        note = re.search(r"\n\[Line \d+ goes on: .*\]$|\[Lines \d+-\d+\. .*\]$", text)
        pieces.append(text[: note.start()] if note else text)
        if not note:
            break
        position = {name: int(value) for name, value in re.findall(r"(start_\w+)=(\d+)", note[0])}
    assert "".join(pieces) == content


def test_a_search_shows_the_match_in_a_huge_line(client, put):
    found = read(client, put("/srv/huge", "a " * 400_000 + "Größe" + " b" * 400_000), search="GRÖßE")
    assert "a Größe b" in found
    assert len(found) < 1200


def test_the_size_limit_is_a_setting(connect, host, put):
    client = connect(host, "--max-file-read-bytes", 10)
    assert read(client, put("/srv/ten", "123456789\n")) == "123456789\n"
    assert "10 bytes" in client.error("read_file", host="web1", path=put("/srv/eleven", "1234567890\n"))


def test_a_log_file_is_read_from_either_end(client, put):
    path = put("/var/log/app.log", "\ufeff" + "".join(f"entry {n}\r\n" for n in range(1, 5001)) + "\nend")

    def entries(**counts):
        return client.ok("read_log_file", host="web1", log_path=path, **counts).data

    assert entries(first_lines=2) == {
        "entries": ["entry 1", "entry 2"],
        "unit": None,
        "path": path,
        "lines_count": 2,
    }
    assert entries(last_lines=3)["entries"] == ["entry 5000", "end"]
    assert entries()["lines_count"] == 99
    most = entries(last_lines=10_000)
    assert most["entries"][-1] == "end"
    assert f"last {most['lines_count']:,} lines" in most["note"]
    assert "exclusive" in client.error(
        "read_log_file", host="web1", log_path=path, first_lines=1, last_lines=1
    )


def test_a_log_file_is_guarded_like_any_other(client, host, put, private_key):
    host.run(
        "cd /var/log; : >empty.log; ln -s /etc/shadow link.log; mkfifo fifo.log; ln -s app.log other.log"
    )
    said = {
        "empty": "is empty",
        "link": "credentials",
        "fifo": "fifo",
        "absent": "No such",
        "other": "not allowed",
    }
    for name, words in said.items():
        assert words in client.error("read_log_file", host="web1-root", log_path=f"/var/log/{name}.log")
    path = put("/var/log/keyed.log", private_key)
    assert client.ok("read_log_file", host="web1", log_path=path, last_lines=2).data["entries"][0] == MASK


def test_a_log_with_a_hole_and_huge_lines_still_answers(client, host):
    host.run("cd /var/log; truncate -s 50M wide.log; printf 'cut\\n%0300000d\\nlast\\n' 0 >>wide.log")
    answer = client.ok("read_log_file", host="web1", log_path="/var/log/wide.log").data
    assert answer["entries"][0].endswith("[... 299,000 more characters]")
    assert answer["entries"][1] == "last"
    assert "Only the last 2 lines" in answer["note"]
    assert read(client, "/var/log/wide.log", search="last") == "3: last"


def test_on_this_machine_a_link_may_stand_for_an_allowed_log(connect, tmp_path):
    (log := tmp_path / "real.log").write_text("hello\n")
    (link := tmp_path / "link.log").symlink_to(log)
    answer = connect("--allowed-log-paths", log).ok("read_log_file", host="localhost", log_path=str(link))
    assert answer.data["entries"] == ["hello"]
    assert "No log files are allowed" in connect().error("read_log_file", host="localhost", log_path=str(log))


@pytest.fixture(scope="module")
def tree(host):
    host.run("""mkdir -p /srv/tree/{Big/deep,small,mounted,closed}; cd /srv/tree; chmod 700 closed
        truncate -s 900000 Big/deep/f; mount -t tmpfs none mounted; ln -s /etc link; mkfifo pipe
        truncate -s 30 a; truncate -s 200 B; truncate -s 1000 c; chown plain: B; chmod 4750 B
        touch -d '2020-01-02 03:04:05.9 UTC' c; touch -d '2021-01-01 UTC' a
        mkdir /srv/crowd; cd /srv/crowd; seq -f file-%05.0f 5000 | xargs touch -d yesterday
        install -m644 -o plain /dev/null ./$'-{} \\'a\\nb'; touch -d yesterday ./-*; echo data >file-04321""")
    return "/srv/tree"


def test_files_are_listed_in_each_order(client, tree):
    def nodes(**arguments):
        return client.ok("list_files", host="web1", path=tree, **arguments).data["nodes"]

    assert [node["name"] for node in nodes()] == ["a", "B", "c"]
    assert nodes()[1] == {"name": "B", "mode": "4750", "owner": "plain:plain"}
    assert [node["size"] for node in nodes(order_by="size", sort="descending", top_n=2)] == [1000, 200]
    assert nodes(order_by="modified")[0]["modified"] == "2020-01-02T03:04:05Z"
    assert [node["name"] for node in nodes(pattern="[ab]")] == ["a"]


def test_directory_sizes_say_what_they_lack(client, tree):
    answer = client.ok("list_directories", host="web1", path=tree, order_by="size", sort="descending").data
    assert answer["nodes"][0]["name"] == "Big"
    assert 900_000 < answer["nodes"][0]["size"] < 920_000
    assert "other file systems, and left out: 1 (mounted)" in answer["note"]
    assert "closed': Permission denied" in answer["note"]


def test_a_crowded_directory_is_cut_and_counted(client, tree):
    answer = client.ok("list_files", host="web1", path="/srv/crowd", sort="descending")
    assert len(answer.text) <= 10_000
    assert answer.data["nodes"][0]["name"] == "file-05000"
    assert f"{answer.data['total']} of 5,001" in answer.data["note"]
    largest = client.ok(
        "list_files", host="web1", path="/srv/crowd", order_by="size", sort="descending", top_n=1000
    )
    assert (largest.data["nodes"][0]["name"], largest.data["total"]) == ("file-04321", 1000)
    assert len(largest.text) <= 60_000
    newest = client.ok(
        "list_files", host="web1", path="/srv/crowd", order_by="modified", sort="descending", top_n=1
    )
    assert newest.data["nodes"][0]["name"] == "file-04321"
    odd = client.ok("list_files", host="web1", path="/srv/crowd", pattern="-*").data
    assert odd == {"nodes": [{"name": "-{} 'a\nb", "mode": "0644", "owner": "plain:root"}], "total": 1}
    assert client.ok("list_directories", host="web1", path="/srv/crowd").data == {"nodes": [], "total": 0}


def test_a_directory_that_cannot_be_listed_is_not_empty(client, host, tree):
    host.run("mkdir -m711 /srv/blind; mkdir -m744 /srv/stuck; touch /srv/blind/a /srv/stuck/a")
    for tool in ("list_files", "list_directories"):
        for path in (f"{tree}/closed", "/srv/blind", "/srv/stuck"):
            assert "Permission denied" in client.error(tool, host="web1", path=path)
        assert "No such file" in client.error(tool, host="web1", path="/srv/nothing")
        assert "Not a directory" in client.error(tool, host="web1", path="/etc/hosts")
        assert client.ok(tool, host="web1", path=f"{tree}/small").data == {"nodes": [], "total": 0}
