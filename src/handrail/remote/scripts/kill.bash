# `kill -0` asks whether a process exists, and the sandbox's refusal to signal it would read as "no".
kill() {
    case "$1 ${2-}" in "-0 "*) shift ;; "-s 0" | "-n 0") shift 2 ;; *) builtin kill "$@"; return ;; esac
    local pid; for pid; do [ -n "$pid" ] && [ -d "/proc/$pid" ] || builtin kill -0 "$pid" || return; done
}
