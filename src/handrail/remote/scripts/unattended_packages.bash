# Package managers never wait for a terminal, and keep settings files that were edited.
export DEBIAN_FRONTEND=noninteractive UCF_FORCE_CONFFOLD=1 APT_LISTCHANGES_FRONTEND=none NEEDRESTART_MODE=l
# The last two are dpkg's own defaults, which this variable would otherwise replace.
export DPKG_FORCE=confold,confdef,downgrade,security-mac
# A script that is root already may still say sudo, which would drop those.
# A rehearsal has its own sudo, and sigpipe.bash may have wrapped this one.
if [ "$EUID" = 0 ] && [ -z "${_SHIMS-}" ]; then
    if declare -F sudo >/dev/null; then _sudo=_write; else _sudo=command; fi
    _kept=DEBIAN_FRONTEND,UCF_FORCE_CONFFOLD,APT_LISTCHANGES_FRONTEND,NEEDRESTART_MODE,DPKG_FORCE
    sudo() { "$_sudo" "${_on_terminal[@]}" sudo --preserve-env=$_kept "$@"; }
fi
