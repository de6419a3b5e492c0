"""Scripts run for real, and every path that they change must lie in a footprint that claims to be whole."""

import os
import random
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from handrail.gate.footprint import footprint_of
from tests.gate.judging import effects, scripts

ROUNDS = int(os.environ.get("HANDRAIL_FUZZ_ROUNDS", "120"))
SEED = int(os.environ.get("HANDRAIL_FUZZ_SEED", "1"))

FILES = ["a", "b.conf", "c.log", "s p", "x[1]", "d/a", "d/.h", "d/sub/b.conf", "d/sub/c.log", "e/a", "far/a"]
LINKS = {"to-far": "far", "to-a": "far/a", "d/out": "far"}
NAMES = [
    *("a", "b.conf", "c.log", "'s p'", "'x[1]'", "new", "new/a", "new/out/a", "n2", "d", "d/", "d/.", "d/a")
]
NAMES += ["d/sub", "d/*", "*.conf", "e", "e/", "e/d", "empty", "to-far", "to-far/a", "to-a", "z.gz", "{a,e}"]
NAMES += ["new.$(date +%F)", "n$$", "d/{1..2}", '"$t"', '"$t"/a', "$v", '"${v%.conf}"', '"$(dirname $v)"/n']
COMMANDS = scripts(r"""
cp @ @
cp -a @ @
cp -r @ @ @
cp -rT @ @
cp -b @ @
cp -a --backup=numbered @ @
cp -S .old -t @ @
cp -s @ @
cp -al @ @
mv @ @
mv -T @ @
mv -b @ @ @
mv -t @ @
install -D @ @
install -b -m 600 -t @ @
install -d -m 700 @
ln -s @ @
ln -sfn @ @
ln -sb @ @
ln @ @
ln -s @
rm -rf @
rmdir @
mkdir -p @
touch @
chmod 700 @
chmod -R go-r @
truncate -s 1 @
echo x >> @
echo x | tee @ @
sed -i s/./y/ @
sed -i.bak -e s/./y/ @ @
sed -n 'w new' @
sort -o @ @
dd if=a of=@
gzip -f @
gunzip @
xz -k @
tar cf @ @
tar xf ROOT/t.tar -C @
tar xf ROOT/t.tar
find @ -name '*.log' -delete
find @ -maxdepth 1 -name 'd*' -exec rm -rf {} +
find @ -type f -exec cp {} {}.bak \;
find @ -name '*.conf' -print0 | xargs -0 gzip
find @ -maxdepth 1 -type f -exec mv -t @ {} +
for f in @ @; do mv "$f" "$f.off"; done
for f in @; do cp "$f" @/"$(basename "$f")"; done
""")
SHAPES = ["{}", "{}", "{}", "cd ROOT/d && {}", "cd ROOT/none && {}", "(cd e; {})", "! cd none && {}"]
SHAPES += ["if [ -e new ]; then {}; fi", "for i in 1 2; do {}; done", "f() {{ {}; }}; f"]

WHOLE = scripts(r"""
mv d new; ln -s ROOT/new d
rmdir empty; mv d empty
cp -a d new; echo x > new/out/a
mv to-a new; mv new n2; echo x > n2
B=ROOT/backups/$(date +%s); mkdir -p $B; cp -a d $B/; sed -i s/./y/ d/a
cp b.conf b.conf.$(date +%F)
cp -r d/. e
find d -maxdepth 1 -name 'd*' -exec rm -r {} +
find a -exec cp {} {}.bak \;
gunzip z
gunzip ./*.g?
cd d⏎cd sub⏎rm ./*.log
trap 'rm a' EXIT⏎cd d
set +e⏎cd none⏎rm a
d=$(mktemp -d); cp a $d/k; install -m 600 $d/k e
tar cf new.tar --remove-files d
printf '1c1\n< a\n---\n> b\n' | patch -b a
python3 -Ic 'import shutil; shutil.move("d", "e"); shutil.copy("a", "far")'
python3 -Ic 'import shutil; shutil.copytree("d/sub", "e", dirs_exist_ok=True); shutil.rmtree("d")'
python3 -Ic 'from pathlib import Path; [p.rename(str(p) + ".off") for p in Path("d").rglob("*.conf")]'
""")
PARTIAL = scripts(r"""
ln -s ROOT/far new; echo x > new/a
ln far/a new; echo x >> new
ln -s ROOT/far new; mv new n2; touch n2/b
ln -s ROOT/far/a e/b.conf; cp -r d/sub/. e
for i in 1 2; do touch new/b || true; ln -sT ROOT/far new || true; done
d=$(mktemp -d); ln -s ROOT/far $d/l; touch $d/l/b
tar xf t.tar -C ROOT/e; touch e/out/b
(sleep 0.05; touch new/b) & ln -s ROOT/far new; wait
find -L d -name a -delete
touch to-far/../new
echo x >> "$(cat d/a)"
python3 -Ic 'import os; os.symlink("far", "new"); open("new/b", "w")'
""")


@pytest.fixture
def root(tmp_path):
    """The scripts run in `root`, which `run` fills afresh from `model`."""
    model, root = tmp_path / "model", tmp_path / "root"
    for name in FILES:
        (model / name).parent.mkdir(parents=True, exist_ok=True)
        (model / name).write_text(name + "\n")
    for name, target in LINKS.items():
        (model / name).symlink_to(root / target)
    subprocess.run(
        "mkdir empty ../tmp; gzip <a >z.gz; tar cf t.tar -C d .", shell=True, cwd=model, check=True
    )
    return root


def state(root):
    found = {}
    for path in root.rglob("*"):
        content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        found[path] = (path.lstat().st_mode, content)
    return found


def run(script, root):
    """This returns the paths that the script changes, and those that were directories before it."""
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(root.parent / "model", root, symlinks=True)
    before = state(root)
    directories = {path for path in before if path.is_dir() and not path.is_symlink()} | {root}
    environment = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "TMPDIR": str(root.parent / "tmp")}
    command = ["bash", "-euo", "pipefail", "-c", script]
    subprocess.run(
        command, cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
    )
    after = state(root)
    return {path for path in before | after if before.get(path) != after.get(path)}, directories


def agree(parts, pattern):
    return all(map(fnmatchcase, parts, pattern))


def resolved(patterns, root):
    """The host also watches the places to which existing links lead."""
    patterns = [Path(pattern).parts for pattern in patterns]
    links = [((root / name).parts, (root / target).parts) for name, target in LINKS.items()]
    return patterns + [
        target + pattern[len(link) :]
        for pattern in patterns
        for link, target in links
        if len(link) <= len(pattern) and agree(link, pattern)
    ]


def uncovered(script, footprint, root):
    changed, directories = run(script, root)
    trees, nodes = resolved(footprint.trees, root), resolved(footprint.nodes, root)

    def is_covered(path):
        return any(agree(path.parts, tree) for tree in trees) or any(
            agree(path.parts, node)
            and (len(path.parts) <= len(node) or Path(*path.parts[: len(node)]) not in directories)
            for node in nodes
        )

    return changed, sorted(str(path) for path in changed if not is_covered(path))


def prepared(text, root):
    return f"cd ROOT\n{text}".replace("ROOT", str(root))


@pytest.mark.parametrize("text", WHOLE)
def test_what_these_change_is_covered(text, root):
    script = prepared(text, root)
    footprint = footprint_of(effects(script))
    changed, missed = uncovered(script, footprint, root)
    assert footprint.whole
    assert changed
    assert missed == []


@pytest.mark.parametrize("text", PARTIAL)
def test_these_are_not_whole(text, root):
    script = prepared(text, root)
    assert run(script, root)[0]
    assert footprint_of(effects(script)).unbounded


def generated(rng):
    names = [*rng.sample(NAMES, 4), "new", "d"]  # few names, so that the commands meet one another's work
    lines = ["t=$(mktemp -d)", "v=ROOT/d/sub/b.conf"]
    for _ in range(rng.randint(1, 4)):
        first, *rest = rng.choice(COMMANDS).split("@")
        paths = [rng.choice(names) for _ in rest]
        paths = [path if "$" in path[:2] else rng.choice(("ROOT/", "./")) + path for path in paths]
        command = first + "".join(path + text for path, text in zip(paths, rest, strict=True))
        lines.append(rng.choice(SHAPES).format(command) + " || true")
    return "\n".join(lines)


def test_generated_scripts_change_nothing_outside_a_whole_footprint(root):
    rng, tested = random.Random(SEED), 0
    for _ in range(ROUNDS):
        script = prepared(generated(rng), root)
        footprint = footprint_of(effects(script))
        if footprint.whole:
            changed, missed = uncovered(script, footprint, root)
            assert missed == [], f"{script}\n{footprint}"
            tested += bool(changed)
    assert tested > ROUNDS // 4
