# This tries a write that anyone may make, and a socket (UDP, so nothing is sent). Both must be refused.
said=$({ : >/dev/shm/$NAME || : >/tmp/$NAME; } 2>&1) && { rm -f /dev/shm/$NAME /tmp/$NAME; said=; }
[[ $said == *Read-only* || $said == *denied* ]] || { echo "it lets a script write files" >&2; exit 1; }
if { : >/dev/udp/127.0.0.1/9; } 2>/dev/null; then echo "it lets a script use the network" >&2; exit 1; fi
echo holds
