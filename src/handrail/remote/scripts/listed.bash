# The commands that sudoers lists have run already, with no input. `sudo` gives the outcome for the same words.
# No mask knows a secret in base64, so the script must not see that: RECORDS becomes a name that it cannot guess.
unset _prelude
declare -A RECORDS
_record() {
    local key; printf -v key '%q ' "${@:4}"
    RECORDS[$key]=$1:$2:$3
}
sudo() (
    { set +x; } 2>/dev/null
    while [ "${1-}" = -n ] || [ "${1-}" = -- ]; do shift; done
    printf -v key '%q ' "$@"
    if [ -z "${RECORDS[$key]-}" ] || ! [ /dev/stdin -ef /dev/null ]; then
        echo "sudo: sudoers allows no shell here, so only a listed command runs, with literal words and no input" >&2
        exit 1
    fi
    # A reader that stops early is no failure of the command.
    builtin printf %s "${RECORDS[$key]}" | command cut -d: -f2 | command base64 -d || :
    builtin printf %s "${RECORDS[$key]}" | command cut -d: -f3 | command base64 -d >&2
    exit "${RECORDS[$key]%%:*}"
)
export -fn sudo
