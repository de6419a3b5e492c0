#!/bin/bash
# Adds real server software to a copy of the base image. Usage: stack.sh DIRECTORY BASE
set -euo pipefail
root=$1
cp -a "$2" "$root"

inside() { unshare --mount --pid --fork --mount-proc="$root/proc" chroot "$root" env SYSTEMD_OFFLINE=1 "$@"; }
enabled() { find "$root/etc/systemd/system" -path '*.wants/*' | sort; }
before=$(enabled)
cp -L /etc/resolv.conf /etc/hosts "$root/etc"
printf '#!/bin/sh\nexit 101\n' | install -m755 /dev/stdin "$root/usr/sbin/policy-rc.d"
printf 'path-exclude=/usr/share/doc/*\n' >"$root/etc/dpkg/dpkg.cfg.d/no-docs"
rm -f "$root/var/lib/man-db/auto-update" # indexing the manuals is slow
inside apt-get update
inside env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
    apache2 php-fpm haproxy postfix bind9 dnsmasq dnsutils rsyslog chrony fail2ban supervisor iptables \
    postgresql mariadb-server redis-server sqlite3 podman runc busybox-static \
    default-jre-headless nodejs gunicorn python3-flask python3-psycopg2 \
    quota rsync git strace tcpdump sysstat netcat-openbsd
rm "$root/usr/sbin/policy-rc.d" "$root/etc/dpkg/dpkg.cfg.d/no-docs"
inside apt-get clean

# None of it starts by itself: a test starts what it needs.
comm -13 <(echo "$before") <(enabled) | xargs -r rm
find "$root/etc" "$root/usr/lib/systemd" -exec touch -h -d '120 days ago' {} +
