# The script has root's rights already, and doas.conf need not permit root.
doas() {
    if [ "${1-}" = -n ]; then shift; fi
    case ${1-} in
    -*) if [ "${_SHIMS-}" ]; then sudo "$@"; else runuser "$1" "$2" -- "${@:3}"; fi ;;
    *) env -- "$@" ;;
    esac
}
export -f doas
