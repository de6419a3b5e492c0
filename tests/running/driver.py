"""Runs the library on a lab host, flattened into one program as it is in use."""

import json
import shlex

from handrail import remote

MAIN = """
import json, subprocess

def sh(script):
    return subprocess.run(["bash", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout.decode()

def cycle(script, intent, paths, restore, meanwhile, look):
    seen = sh(look)
    before = capture_state()
    said = sh(script)
    failed = failed_units(before, intent, paths)
    altered = json.loads(json.dumps(state_alterations(before, capture_state(), intent, paths)))
    changed = sh(look)
    sh(meanwhile)
    later = altered_since(altered)
    quiesce(altered)
    sh(restore)
    errors = reinstate(altered, paths)
    return dict(said=said, failed=failed, altered=altered, later=later, errors=errors, looks=[seen, changed, sh(look)])

def main(expression):
    print(json.dumps(eval(expression)))
"""


def evaluate(host, module, expression, runner=""):
    program = MAIN + remote.program(f"running.{module}", {"expression": expression})
    return json.loads(host.run(f"printf %s {shlex.quote(program)} | {runner} python3 -ISB -"))


def change_and_undo(host, script, units=(), unknown=False, paths=(), restore="", meanwhile="", look=""):
    """Both happen in one process, since the script may cut the network. `look` runs before, between and after."""
    intent = {"units": dict(units), "kinds": [], "unknown": unknown}
    return evaluate(host, "state", f"cycle(*{(script, intent, list(paths), restore, meanwhile, look)!r})")


def assert_undone(outcome):
    before, changed, undone = outcome["looks"]
    assert changed != before, outcome["said"]
    assert (undone, outcome["errors"]) == (before, [])
