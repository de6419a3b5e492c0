"""Putting files back."""

import pytest


def everything(host, folder):
    listing = "find . -printf '%p %y %m %u:%g %l\\n' | sort; find . -type f -exec md5sum {} + | sort"
    return host.run(f"cd {folder}; {listing}; find . ! -type l -print0 | sort -z | xargs -0 getfattr -dm-")


def changed(client, script, **fields):
    answer = client.change(script, **fields)
    assert not answer.is_error, answer.text
    return answer.data["change_id"]


def test_undo_restores_content_owner_mode_acls_and_attributes(host, client, person, folder):
    host.run(f"""cd {folder}; echo one >conf; chown plain:adm conf; chmod 2750 conf; setfacl -m u:admin:rw conf
        setfattr -n user.note -v kept conf; mkdir -p tree/sub; head -c 5000 /dev/urandom >tree/sub/$'caf\\351\\n x'
        ln -s conf link; echo same >twin; ln twin twin2; echo f >becomes-dir""")
    before = everything(host, folder)
    change = changed(
        client,
        f"cd {folder}; rm conf; echo two >conf; rm -r tree; ln -sfn twin link; echo more >>twin\n"
        "mkdir -p new/deep; touch new/deep/file; cp twin twin.$(date +%N); rm becomes-dir; mkdir becomes-dir",
    )
    assert everything(host, folder) != before
    undone = client.ok("undo_change", id=change)
    assert "│ -two\n  │ +one" in person.shown[-1]
    assert everything(host, folder) == before
    assert f"undone by {undone.data['change_id']}" in client.ok("list_changes", host="web1").text
    assert "Nothing to restore" in client.error("undo_change", id=change)
    assert host.run("stat -c %a /var/lib/handrail-undo") == "700"


def test_the_result_says_what_changed_and_what_undo_cannot_reverse(host, client, person, folder):
    answer = client.change(f"echo 1 >{folder}/f; systemctl restart nginx")
    assert f"create {folder}/f" in answer.text and answer.data["change_id"] in answer.text
    assert "cannot reverse: restarts nginx" in client.ok("undo_change", id=answer.data["change_id"]).text
    only_service = changed(client, "systemctl restart nginx")
    assert "cannot reverse: restarts nginx" in client.error("undo_change", id=only_service)


@pytest.mark.parametrize("later", ["echo mine >>dir/f", "chmod 600 dir/f", "touch dir/another"])
def test_undo_refuses_to_overwrite_later_work(host, client, person, folder, later):
    change = changed(client, f"mkdir {folder}/dir; echo 1 >{folder}/dir/f")
    host.run(f"cd {folder}; {later}")
    before = everything(host, folder)
    assert "would overwrite" in client.error("undo_change", id=change)
    assert everything(host, folder) == before


def test_an_edit_while_the_person_reads_the_reverse_diff_is_not_lost(host, client, person, folder):
    change = changed(client, f"echo 1 >{folder}/f")
    person.meanwhile = [f"echo mine >>{folder}/f"]
    assert "would overwrite" in client.error("undo_change", id=change)
    assert host.run(f"cat {folder}/f") == "1\nmine"


def test_changes_are_undone_in_reverse_order_and_an_undo_can_be_undone(host, client, person, folder):
    first, second = (changed(client, f"echo {n} >>{folder}/f") for n in (1, 2))
    client.error("undo_change", id=first)
    client.ok("undo_change", id=second)
    undo = client.ok("undo_change", id=first).data["change_id"]
    assert not host.exists(f"{folder}/f")
    client.ok("undo_change", id=undo)
    assert host.run(f"cat {folder}/f") == "1"


def test_undo_does_not_follow_a_link_planted_since(host, client, person, folder):
    host.run(f"cd {folder}; mkdir home elsewhere; echo mine >home/f")
    change = changed(client, f"rm {folder}/home/f")
    host.run(f"cd {folder}; rmdir home; ln -s elsewhere home")
    client.error("undo_change", id=change)
    assert not host.exists(f"{folder}/elsewhere/f")


def test_a_failed_change_and_one_without_root_can_be_undone_from_a_terminal(host, client, person, folder):
    host.run(f"echo old | install -o plain /dev/stdin {folder}/f")
    answer = client.change(f"echo new >{folder}/f; false", host="web1-plain")
    assert answer.is_error and f"Undo can restore only {folder}/f" in person.shown[-1]
    assert client.terminal("undo", answer.data["change_id"], typed="n\n").returncode == 1
    assert host.run(f"cat {folder}/f") == "new"
    done = client.terminal("undo", answer.data["change_id"], typed="y\n")
    assert "│ +old" in done.stderr and host.run(f"cat {folder}/f") == "old"


def test_a_file_too_large_to_save_is_named_beforehand(host, client, person, folder):
    host.run(f"head -c 17M /dev/zero >{folder}/big; echo 1 >{folder}/small")
    change = changed(client, f"rm {folder}/big {folder}/small")
    assert f"Undo cannot restore {folder}/big (too large" in person.shown[-1]
    assert f"cannot restore {folder}/big" in client.ok("undo_change", id=change).text
    assert host.run(f"ls {folder}") == "small"


def test_a_full_disk_does_not_block_the_repair_that_frees_it(host, client, person):
    host.run("mkdir -p /var/lib/handrail-undo; cd /var/lib/handrail-undo; mount -t tmpfs -o size=2m x $PWD")
    try:
        host.run("cat /dev/zero >/var/lib/handrail-undo/hog", check=False)
        change = changed(client, "rm /var/lib/handrail-undo/hog")
        assert "until the host restarts, as its disk has no room" in person.shown[-1]
        client.ok("undo_change", id=change)
        assert host.exists("/var/lib/handrail-undo/hog")
    finally:
        host.run("umount /var/lib/handrail-undo")


def test_if_saving_fails_after_all_the_person_is_told_first(host, client, person, folder):
    person.meanwhile = ["mkdir -p /var/lib/handrail-undo; mount -t tmpfs -o ro x /var/lib/handrail-undo"]
    try:
        changed(client, f"touch {folder}/f")
    finally:
        host.run("umount /var/lib/handrail-undo")
    assert "Undo can restore" in person.shown[0] and "No file can be undone" in person.shown[1]


def test_old_saved_files_are_removed(host, client, person, folder):
    old = changed(client, f"touch {folder}/a")
    host.run(f"touch -d '31 days ago' /var/lib/handrail-undo/{old}")
    changed(client, f"touch {folder}/b")
    assert "no longer on the host" in client.error("undo_change", id=old)


@pytest.mark.parametrize("script", ["mkdir old; mv big old/big", "mkdir old; gzip big; mv big.gz old/big"])
def test_undo_never_removes_the_only_copy_of_what_it_cannot_restore(host, client, person, folder, script):
    host.run(f"yes 0123456789 | head -c 17M >{folder}/big")
    change = changed(client, f"cd {folder}; {script}; echo 1 >note")
    assert (
        f"{folder}/old/big" in client.call("undo_change", id=change).text.rpartition("remove or replace")[2]
    )
    assert host.run(f"cd {folder}; ls; zcat -f old/big | wc -c").endswith(f"old\n{17 << 20}")


def test_undo_keeps_an_archive_of_files_that_it_did_not_save(host, client, person, folder):
    host.run(f"mkdir {folder}/up; echo only >{folder}/up/f; install /bin/true /usr/local/bin/reindex")
    script = f"cd {folder}; tar czf {folder}/up.tgz up; rm -rf {folder}/up; /usr/local/bin/reindex"
    client.call("undo_change", id=changed(client, script))
    assert host.run(f"cd {folder}; cat up/f || tar xOzf up.tgz up/f") == "only"


def test_undo_leaves_a_log_that_was_written_to_and_its_directory(host, client, person, folder):
    change = changed(client, f"mkdir {folder}/logs; touch {folder}/logs/app.log {folder}/logs/a {folder}/z")
    person.meanwhile = [f"echo since >>{folder}/logs/app.log"]
    assert "app.log: written to since" in client.ok("undo_change", id=change).text
    assert host.run(f"cd {folder}; find . -type f; cat logs/app.log") == "./logs/app.log\nsince"


def test_undo_removes_a_dated_copy_but_not_another_s_new_file(host, client, person, folder):
    host.run(f"""cd {folder}; mkdir conf; echo 1 >conf/f
        systemd-run -q sh -c 'until [ -e {folder}/conf.* ]; do sleep 0.05; done; touch {folder}/theirs'""")
    script = f"cd {folder}; cp -a conf conf.$(date +%s%N); test -e theirs || sleep 1"
    client.ok("undo_change", id=changed(client, script))
    assert host.run(f"ls {folder}") == "conf\ntheirs"


def test_undo_does_not_begin_what_it_cannot_finish(host, client, person, folder):
    host.run(f"mkdir {folder}/dir; touch {folder}/dir/f")
    change = changed(client, f"rm {folder}/dir/f; touch {folder}/new")
    host.run(f"rmdir {folder}/dir")
    assert f"{folder}/dir changed after" in client.error("undo_change", id=change)
    assert host.exists(f"{folder}/new")


def test_an_unrehearsed_change_does_not_promise_a_directory_s_content(host, preview, folder):
    assert f"Undo cannot restore what {folder} holds" in preview(f"rm -r {folder}", host="web1-plain")


def test_saved_copies_are_not_a_way_to_read_credentials(client, person, folder):
    change = changed(client, f"touch {folder}/f")
    manifest = f"/var/lib/handrail-undo/{change}/manifest.json"
    assert "credentials" in client.error("read_file", host="web1-root", path=manifest)
    assert "credentials" in client.error("run_command", host="web1", command=f"cat {manifest}")
