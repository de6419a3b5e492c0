# The commands that sudoers lists have run already, with no input. `sudo` gives the outcome for the same words.
declare -A _codes _outputs _errors
_record() {
    local key; printf -v key '%q ' "${@:4}"
    _codes[$key]=$1 _outputs[$key]=$2 _errors[$key]=$3
}
sudo() {
    while [ "${1-}" = -n ] || [ "${1-}" = -- ]; do shift; done
    local key; printf -v key '%q ' "$@"
    if [ -z "${_codes[$key]-}" ] || ! [ /dev/stdin -ef /dev/null ]; then
        echo "sudo: sudoers allows no shell here, so only a listed command runs, with literal words and no input" >&2
        return 1
    fi
    # A reader that stops early is no failure of the command.
    printf %s "${_outputs[$key]}" | base64 -d || :
    printf %s "${_errors[$key]}" | base64 -d >&2
    return "${_codes[$key]}"
}
export -fn sudo
