"""A seed gives a tree, and a script that changes it. Every path and link stays below the tree's top."""

import random
from posixpath import basename, dirname
from shlex import quote

NAMES = ["a", "b", "c.conf", "d.conf", "two words", "-dash", "st*r", "[x]", "naïve", ".hidden", "it's"]
LARGE = 17 << 20  # more than is saved of one file
UNKNOWN = "/usr/local/bin/rework"


class RandomChange:
    """`setup` makes the tree, with a second file system at `disk`. `commands` are the script's lines."""

    def __init__(self, seed, top, large=LARGE):
        self.random, self.top, self.large = random.Random(seed), top, large
        self.disk = f"{top}/disk"
        self.folders = [f"{top}/{name}" for name in ("app", "app/sub", "old data", "disk/store")]
        self.files, self.links, self._made = [], [], 0
        self.setup = "\n".join(self._tree())
        self.commands = [self._in_context(self._command()) for _ in range(self.random.randint(2, 6))]

    def _tree(self):
        pick = self.random.choice
        yield f"mkdir -p {self.disk}; mount -t tmpfs -o size={self.large * 5} x {self.disk}"
        yield f"""printf '#!/bin/sh\\necho reworked >>"$1"\\n' | install /dev/stdin {UNKNOWN}"""
        yield f"mkdir -p {' '.join(map(quote, self.folders))}"
        sizes = [pick([0, 9, 9, 5000, 70000]) for _ in range(8)] + [self.large] * pick([0, 0, 1, 2])
        for number, size in enumerate(sizes):
            yield f"head -c {size} <(yes {number}) >{self._new(self.files)}"
        for original in self.random.sample(self.files, 3):
            yield f"ln {quote(original)} {self._new(self.files, self._beside(original))}"
        for target in (*self.random.sample(self.files, 2), pick(self.folders)):
            yield f"ln -s {quote(target)} {self._new(self.links)}"
        yield f"mkfifo {quote(pick(self.folders))}/pipe"
        for path in self.random.sample(self.files + self.folders, 6):
            yield f"{self._metadata()} {quote(path)}"

    def _beside(self, path):
        """These are the folders on the same file system."""
        return [each for each in self.folders if each.startswith(self.disk) == path.startswith(self.disk)]

    def _new(self, kind, folders=None):
        self._made += 1
        folder = self.random.choice(folders or self.folders)
        kind.append(f"{folder}/{self.random.choice(NAMES)}{self._made}")
        return quote(kind[-1])

    def _metadata(self):
        modes = [f"chmod {mode}" for mode in ("600", "755", "555", "2750", "4711")]
        return self.random.choice([*modes, "chown plain:adm", "chgrp adm", "setfacl -m u:admin:rw"])

    def _command(self):
        pick, new = self.random.choice, self._new
        file, other = self.random.sample(self.files, 2)
        f, g, link = quote(file), quote(other), quote(pick(self.links))
        d, e = map(quote, self.random.sample(self.folders, 2))
        spare, through = f"{self.top}/spare{self._made}", pick(self.links)
        name = quote(f"./{basename(through)}")
        overlay = f"mkdir {spare}; echo over >{spare}/{name}"
        return pick(
            [
                lambda: f"echo more >>{f}",
                lambda: f"echo other >{pick([f, link])}",
                lambda: f"sed -i 1s/^/x/ {f}",
                lambda: f"sed -i s/absent/x/ {f}",
                lambda: f"truncate -s 3 {f}",
                lambda: f"rm -f {pick([f, link])}",
                lambda: f"rm -rf {d}",
                lambda: f"rm -f {d}/{pick(['*', '*.conf*', '[a-c]*'])}",
                lambda: f"rm -f {f}; mkdir {f}",
                lambda: f"rm -rf {d}; echo flat >{d}",
                lambda: f"mv {f} {g}",
                lambda: f"mv {f} {new(self.files)}",
                lambda: f"mv {d} {new(self.folders, [self.top, self.disk])}",
                lambda: f"mv {d} {spare}; ln -s {spare} {d}",
                lambda: f"mv {d}/* {e}/",
                lambda: f"mv {f} {spare}; mv {g} {f}; mv {spare} {g}",
                lambda: f"mv {d} {spare}; mv {e} {d}; mv {spare} {e}",
                lambda: f"cp {pick(['', '-p', '-a'])} {f} {pick([g, new(self.files)])}",
                lambda: f"cp -r {d}/. {e}/",
                lambda: f"{overlay}; cp -r {spare}/. {quote(dirname(through))}",
                lambda: f"ln {f} {new(self.files, self._beside(file))}",
                lambda: f"ln -f {f} {g}",
                lambda: f"ln -sfn {f} {pick([link, g, new(self.links)])}",
                lambda: f"tar czf {spare}.tgz -C {d} .; rm -rf {d}",
                lambda: f"tar cf {spare}.tar -C {d} .; tar xf {spare}.tar -C {e}",
                lambda: f"gzip -f {f}",
                lambda: f"{self._metadata()} {pick([f, d, link])}",
                lambda: f"{pick(['chown -R plain', 'chmod -R go-rwx', 'setfacl -Rb'])} {d}",
                lambda: f"find {d} -type f -size -2 -delete",
                lambda: f'for each in {d}/*.conf*; do echo looped >>"$each"; done',
                lambda: f"head -c {self.large} /dev/zero >{new(self.files)}",
                lambda: f"{UNKNOWN} {f}",
            ]
        )()

    def _in_context(self, command):
        return self.random.choice([command, command, hidden(command)])


def hidden(command):
    """A rehearsal's `systemctl` always succeeds, so it never runs this."""
    return f"if ! systemctl is-active -q absent; then {command}; fi"
