# The script has root's rights already, and doas.conf need not permit root.
doas() {
    local OPTIND=1 OPTARG option user=root
    while getopts nu: option; do
        case $option in
        u) user=$OPTARG ;;
        \?) return 1 ;;
        esac
    done
    shift $((OPTIND - 1))
    if [ "$user" = root ]; then
        env -- "$@"
    elif [ "${_SHIMS-}" ]; then
        sudo -u "$user" -- "$@"
    else
        runuser -u "$user" -- "$@"
    fi
}
export -f doas
