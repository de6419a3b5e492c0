# A stand-in prints nothing. If the script wanted its output, it leaves a mark, whose time tells which files may lack that output.
# The pause keeps the mark later than earlier writes, on a coarse clock.
_skip() {
    if [ -e "$1" ] && [[ $1 = */* && ! -x $1 ]]; then echo "$1: Permission denied" >&2; return 126; fi
    [ /dev/stdout -ef /dev/null ] || { command -p sleep 0.02; : >"$_SHIMS/.read-${1##*/}"; } 2>/dev/null || true
}
# A path gets a shim too, for sudo, unless that would hide another program of the same name.
_stand_in() {
    if [[ $1 = */* ]] && hash -- "${1##*/}" 2>/dev/null && ! [ "${BASH_CMDS[${1##*/}]-}" -ef "$1" ]; then return; fi
    _shim "${1##*/}" "$_skip_text; _skip \"\${0##*/}\""
}
_skip_text=$(declare -f _skip)
