# The shell of a shared sandbox runs this first. Each script's own bash inherits none of it.
IFS= read -rd '' mounts </proc/1/mountinfo || [ "$mounts" ] || exit
# A mount that the host gains later arrives writable, so the sandbox ends rather than run beside one.
end_if_mounts_changed() {
    IFS= read -rd '' now </proc/1/mountinfo; [ "$now" = "$mounts" ] || { kill -KILL $$; exit; }
}
# This succeeds if nothing is left for the next script to meet: no file, and no process but the shell and itself.
tidy() {
    shopt -s nullglob dotglob; set -- "${scratch:?}"/*; [ $# = 0 ] || rm -rf -- "$@" || exit
    for list in /sys/fs/cgroup/{,systemd/}system.slice/$unit/cgroup.procs; do
        [ -e "$list" ] && mapfile pids <"$list" && [ ${#pids[@]} = 2 ] && exit
    done; false
}
