# This runs in a unit that asks for each limit, and names those that hold. systemd ignores the others in silence.
while IFS=: read -r _ controllers group; do
    [[ $group == */$UNIT ]] || continue
    for limit in memory.max memory.limit_in_bytes pids.max; do
        # cgroup v1 writes "no limit" as a number of 19 digits.
        if read -r value <"/sys/fs/cgroup/$controllers$group/$limit" && [[ $value =~ ^[0-9]{1,18}$ ]]; then
            echo "${limit%%.*}"
        fi
    done
done </proc/self/cgroup 2>/dev/null
{ echo >/dev/udp/127.0.0.1/9; } 2>/dev/null || echo addresses
