# Inside the sandbox, `sudo` grants nothing: the script can already read everything.
# A program that the rules know to need more gets it, alone, through a shim of its own name on PATH.
sudo() {
    local user=root group=
    while :; do
        case ${1-} in
        -u | --user | -[nEHSik]*u) user=$2; shift ;;
        -g | --group) group=$2; shift ;;
        -p | --prompt) shift ;;
        -v | -[nk]v | -K | --validate) return ;;
        --user=*) user=${1#*=} ;;
        -u*) user=${1#-u} ;;
        -[nEHSiks] | -[nEHSiks][nEHSiks] | --non-interactive | --preserve-env* | --set-home | --login) ;;
        --) shift; break ;;
        -*) echo "sudo: $1 is not available in the read-only sandbox" >&2; return 1 ;;
        *) break ;;
        esac
        shift
    done
    [ $# = 0 ] && return
    [ -x "$_SHIMS/${1##*/}" ] && [ "$user" = root ] && set -- "${1##*/}" "${@:2}"
    [ "$user" = root ] && { env -- "$@"; return; }
    user=${user#\#}
    [ -n "$group" ] || group=$(id -g -- "$user") || return
    PATH=${PATH#*:} HOME=$(getent passwd -- "$user" | cut -d: -f6) USER=$user LOGNAME=$user \
        setpriv --reuid="$user" --regid="$group" --init-groups --no-new-privs $_DROP env -- "$@"
}
_shim() {
    printf '#!%s\n%s\n' "$BASH" "$2" >"$_SHIMS/$1"
}
_shim_with() {
    local real
    real=$(type -P "$1") || return 0
    _shim "$1" "PATH=\${PATH#*:} exec setpriv --reuid=0 --regid=0 --keep-groups $2 $real \"\$@\""
}
_install_shims() {
    chmod +x "$_SHIMS"/*
    PATH=$_SHIMS:$PATH
    # The function stays only where the scratch directory cannot hold programs.
    if [ -x "$_SHIMS/sudo" ]; then unset -f sudo; fi
}
export _SHIMS=$TMPDIR/bin
mkdir "$_SHIMS"
for _name in sudo kill; do
    if declare -F $_name >/dev/null; then _shim $_name "$(declare -f $_name); $_name \"\$@\""; fi
done
