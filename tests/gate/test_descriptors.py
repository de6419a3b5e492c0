"""What another process has open may be a pipe that carries a password. Reading it needs a person."""

import pytest

from handrail.verdict import Kind
from tests.gate.judging import effects, kind, scripts

READS_CONTENT = r"""
cat /proc/42/fd/0
sudo tail -n 5 /proc/42/task/43/fd/5
head -c 99 < /proc/42//fd/./0
cat /proc/[0-9]*/fd/*
cat /p*/42/f?/0
cat "/proc/$(pgrep -o sshd)/fd/0"
for p in $(pgrep sh); do timeout 1 cat /proc/$p/fd/0; done
cd /proc/42/fd; cat 0
cd /proc/42/fd; cat /proc/self/cwd/0
cat /proc/1/root/proc/42/fd/0
cat /proc/self/../42/fd/0
cat /dev/fd/../../42/fd/0
cat /dev/stdin/0 < /proc/42/fd
cat /dev/fd/5/environ 5< /proc/42
d=$(echo df/24/corp/ | rev); cat "$d/0"
grep -R a /proc/42/fd
grep -l a /proc/42/fd/0
find /proc/42/fd -type l -exec cat {} +
dd if=/proc/42/fd/0 count=1
read -r line < /proc/42/fd/0
cat /dev/pts/3
python3 -c 'print(open("/proc/42/fd/0").read())'
"""
DOES_NOT = r"""
ls -l /proc/42/fd /proc/*/fd/*; readlink /proc/42/fd/3; stat -L /proc/42/fd/3; lsof -p 42
find /proc/[0-9]*/fd -lname '*deleted*'
for f in /proc/42/fd/*; do echo "$f $(readlink "$f")"; done
cat /proc/42/fdinfo/3 /proc/42/fdinfo/* /proc/42/net/* /proc/*/task/*/stat
grep -r . /proc/42/fdinfo /proc/sys/vm
echo a | cat /dev/stdin /dev/fd/0 /proc/self/fd/0
diff <(id) /dev/stdin
cat /proc/sys/net/ipv4/conf/*/* /sys/class/net/*/* /var/log/*/* /srv/fd/1
"""


@pytest.mark.parametrize("script", scripts(READS_CONTENT))
def test_reading_a_descriptor_needs_a_person(script):
    assert kind(script) is Kind.SECRET, effects(script)


@pytest.mark.parametrize("script", scripts(DOES_NOT))
def test_listing_descriptors_does_not(script):
    assert kind(script) is Kind.READ, effects(script)
