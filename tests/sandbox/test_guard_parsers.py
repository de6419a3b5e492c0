"""The guards' own parsers, on generated input."""

import hashlib
import subprocess
import unicodedata
from itertools import cycle

from hypothesis import given, settings
from hypothesis import strategies as st

from handrail import text
from handrail.execution import diffs
from handrail.hosts.frames import Command, Exchange
from handrail.hosts.names import configured_names
from handrail.hosts.ssh import HOST_NAME
from handrail.settings import Settings

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
STREAM = st.binary(max_size=120)


@seeded
@given(
    st.lists(st.tuples(STREAM, STREAM, st.integers(0, 255), st.integers(0, 150)), min_size=1, max_size=4),
    st.lists(st.integers(1, 60), min_size=1),
)
def test_outputs_are_told_apart_however_their_bytes_arrive(answers, sizes):
    exchange = Exchange([Command(":", limit) for *_, limit in answers])
    marker = exchange.request.split("printf ")[1].partition("%")[0].encode()
    for index, stream in enumerate((exchange.stdout, exchange.stderr)):
        data = b"".join(answer[index] + marker[:9] + marker + b"%03d" % answer[2] for answer in answers)
        for size in cycle(sizes):
            assert not exchange.complete
            stream.feed(data[:size])
            if not (data := data[size:]):
                break
    assert exchange.complete
    for output, (out, _, code, limit) in zip(exchange.outputs(), answers, strict=True):
        whole = out + marker[:9]
        gone = max(0, len(whole) - limit)
        assert (output.code, output.stdout_left_out) == (code, gone)
        assert output.stdout == whole[: limit // 2] + whole[limit // 2 + gone :]


CONFIG_PIECES = [
    "Host ",
    "host=",
    "Include ",
    "web1",
    "*",
    "!",
    '"',
    "'",
    "\\",
    "#",
    "~",
    "~x",
    "\0",
    "[",
    "/",
]


@seeded
@given(st.lists(st.sampled_from([*CONFIG_PIECES, " ", "\n", "\r\n", "é"]), max_size=12).map("".join))
def test_any_ssh_config_gives_only_names(tmp_path_factory, lines):
    config = tmp_path_factory.getbasetemp() / "generated_config"
    config.write_text(f"\ufeffHost first\r\n{lines}\nInclude ~absent/x \0 {'n' * 300}\nHost last\n")
    names = configured_names(Settings(ssh_config=config))
    assert (names[0], names[-1]) == ("first", "last") and all(map(HOST_NAME.fullmatch, names))


def test_an_ssh_config_that_includes_itself_is_read_once(tmp_path):
    (tmp_path / "config").write_text(f"Host a\nInclude {tmp_path}/*\nInclude {tmp_path}/*\n" * 2)
    assert configured_names(Settings(ssh_config=tmp_path / "config")) == ["a"]


def diff(old, new):
    def look(content):
        fields = {"kind": "file", "mode": 0, "uid": 0, "gid": 0, "owner": "", "group": "", "link": ""}
        digest = hashlib.sha256(content.encode()).hexdigest()
        return fields | {"attributes": {}, "size": len(content), "text": content, "digest": digest}

    files, _ = diffs.file_changes([{"path": "/f", "before": look(old), "after": look(new)}], str)
    return files[0].diff if files else ()


LINES = st.lists(st.sampled_from(["a\n", "b\n", "\n", "c", "\r\n", "-- x\n", "@@\n", "\f\n", "é\n"])).map(
    "".join
)


@seeded
@given(LINES, LINES, LINES, LINES, st.sampled_from([0, diffs.COMPARED_LINES]))
def test_patch_turns_the_old_file_into_the_new(tmp_path_factory, head, old, new, tail, between):
    middle = "".join(f"{n}\n" for n in range(between))
    old, new = head + old + middle + new + tail, head + new + middle + old + tail
    file = tmp_path_factory.getbasetemp() / "patched"
    file.write_bytes(old.encode())
    if lines := diff(old, new):
        patch = "\n".join(["--- f", "+++ f", *lines, ""]).encode()
        done = subprocess.run(["patch", "--binary", "-fF0", file], input=patch, capture_output=True)
        assert done.returncode == 0 and b"offset" not in done.stdout, done
    assert file.read_bytes() == new.encode()


def test_an_edit_of_every_other_line_of_a_large_file_is_shown_line_by_line():
    old = "".join(f"old {n}\n}}\n" for n in range(30_000))
    assert diff(old, old.replace("old", "new"))[1:5] == ("-old 0", "+new 0", " }", "-old 1")


@seeded
@given(st.binary(max_size=60) | st.text().map(str.encode), st.integers(0, 80))
def test_any_bytes_become_harmless_and_bounded_text(data, limit):
    decoded = text.decode(data)
    assert not {c for c in text.inert(decoded) if unicodedata.category(c) == "Cc"} - set("\n\t\r")
    shown = text.one_line(decoded)
    assert shown.replace("\t", "").isprintable() and text.one_line(shown) == shown
    head, cut, tail = text.clip(decoded.replace("[", ""), limit).partition("\n[... ")
    assert bool(cut) == (len(decoded.replace("[", "").encode()) > limit)
    assert len((head + tail.partition("...]\n")[2]).encode()) <= limit
