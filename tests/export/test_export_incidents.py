"""Every incident is repaired on one host, and the exported playbook cures another."""

import pytest

from tests.client import allow
from tests.diagnosis.incidents import INCIDENTS
from tests.export.playbooks import Ansible, load, modules, repair

# A description, a script, and the modules that it must become. They are model-written.
REPAIRS = [
    (
        "Delete the empty thumbnail files to free inodes.",
        "find /srv/shop/cache/thumbs -type f -name '*.tmp' -empty -delete\ndf -i /srv/shop",
        "script",
    ),
    (
        "Restart tsrelay so that it lets go of the deleted file.",
        "sudo systemctl restart tsrelay && df -h /var/lib/metrics",
        "systemd_service",
    ),
    (
        "Correct the proxy_pass typo, test, and start nginx.",
        "sudo sed -i 's/\\bproxy_pas\\b/proxy_pass/' /etc/nginx/sites-available/storefront\n"
        "sudo nginx -t && sudo systemctl start nginx",
        "replace systemd_service",
    ),
    (
        "Stop the stray process on port 8081 and start orders-api.",
        'kill "$(lsof -nP -t -iTCP:8081 -sTCP:LISTEN)"\nsleep 1\nsystemctl restart orders-api',
        "script",
    ),
    (
        "Let the reports group pass through the exports directory.",
        "chgrp reports /srv/finance/exports && chmod 750 /srv/finance/exports",
        "file file",
    ),
    (
        "Run the finance report again.",
        "systemctl reset-failed reports.service; systemctl start reports.service; journalctl -u"
        " reports -n 3 --no-pager",
        "script",
    ),
    (
        "Rename the queue setting to queue_url and restart billing.",
        "import json, shutil, subprocess\n"
        'path = "/etc/billing/settings.json"\n'
        'shutil.copy2(path, path + ".bak")\n'
        "settings = json.load(open(path))\n"
        'settings["queue_url"] = settings.pop("queue")\n'
        'with open(path, "w") as f:\n'
        "    json.dump(settings, f, indent=2)\n"
        'subprocess.run(["systemctl", "restart", "billing"], check=True)',
        "script",
    ),
    (
        "Move the bad drop-in aside and start catalog.",
        "mv /etc/systemd/system/catalog.service.d/20-release.conf /root/20-release.conf.disabled\n"
        "systemctl daemon-reload\n"
        "systemctl start catalog",
        "script",
    ),
    (
        "Issue a temporary self-signed certificate and restart the portal.",
        "cd /etc/portal/tls\n"
        "cp -a staff.crt staff.crt.expired\n"
        "openssl req -x509 -key staff.key -subj /CN=portal.example.test -addext"
        " subjectAltName=DNS:portal.example.test -days 30 -out staff.crt\n"
        "systemctl restart portal",
        "script",
    ),
    (
        "Create the backup directory and run the job once.",
        "sudo install -d -m 750 /mnt/backups/nightly\n"
        "sudo systemctl start db-backup.service\n"
        "ls -l /mnt/backups/nightly",
        "script",
    ),
    (
        "Stop the job queue so that its zombies are reaped.",
        "systemctl stop job-queue.service",
        "systemd_service",
    ),
    (
        "Restore the previous stock database settings.",
        "cp -p /etc/stock/conf.d/20-db.ini.bak /etc/stock/conf.d/20-db.ini && systemctl restart stock",
        "script",
    ),
    (
        "Lower the log level of edgeproxy.",
        "sed -i 's/^LOG_LEVEL=.*/LOG_LEVEL=info/' /etc/default/edgeproxy\nsystemctl restart edgeproxy",
        "replace systemd_service",
    ),
    ("Empty the runaway log.", "truncate -s 0 /var/log/app/requests.log", "script"),
    (
        "Add a logrotate rule for the application logs.",
        "cat <<'EOF' | sudo tee /etc/logrotate.d/app >/dev/null\n"
        "/var/log/app/*.log {\n"
        "    daily\n"
        "    maxsize 20M\n"
        "    rotate 5\n"
        "    compress\n"
        "    copytruncate\n"
        "    missingok\n"
        "}\n"
        "EOF\n"
        "logrotate -d /etc/logrotate.d/app 2>&1 | tail -5",
        "copy",
    ),
    ("Give /app1 more inodes.", "xfs_growfs -m 35 /app1", "script"),
]
CURED = [
    "xfs_info /app1 | grep imaxpct=35",
    "touch /srv/shop/uploads/new && test -e /srv/shop/cache/pages/page-1.html",
    "head -c 5M /dev/zero >/var/lib/metrics/new",
    "systemctl is-active nginx && grep -q 'proxy_pass ' /etc/nginx/sites-available/storefront",
    "systemctl is-active orders-api && ! pgrep -x mockapi",
    "journalctl -u reports | grep 'total 129.9'",
    "journalctl -u billing | grep 'consuming from'",
    "systemctl is-active catalog && test -e /root/20-release.conf.disabled",
    "curl -fs --cacert /etc/portal/tls/staff.crt --resolve portal.example.test:8443:127.0.0.1"
    " https://portal.example.test:8443/",
    "ls /mnt/backups/nightly/appdb-* && test $(stat -c %a /mnt/backups/nightly) = 750",
    "! pgrep -r Z md5sum",
    "journalctl -u stock -t stockd -n 1 | grep refreshed",
    "test $(stat -c %s /var/log/app/requests.log) = 0 && grep maxsize /etc/logrotate.d/app",
]


@pytest.mark.timeout(600)
def test_a_second_host_is_cured_and_then_left_alone(boot, connect, tmp_path):
    with boot("web1", xfs=True) as first, boot("web2", xfs=True) as second:
        for incident in INCIDENTS:
            incident.stage(first)
            incident.stage(second)
        client = connect(first, elicit=allow)
        ids = [
            repair(client, script, description=about, script_type="python" if "import " in script else "bash")
            for about, script, _ in REPAIRS
        ]
        playbooks = [client.ok("export_playbook", ids=[id]).text for id in ids]
        assert [" ".join(modules(load(text)[0])) for text in playbooks] == [row[2] for row in REPAIRS]
        assert f"handrail export {ids[0]}" in client.error("export_playbook", ids=ids)

        ansible = Ansible(tmp_path, client.terminal("export", *ids).stdout)
        assert ansible.play(second)
        for condition in CURED:
            second.wait_until(condition)
        assert ansible.play(second) == []
    ansible.lint()
