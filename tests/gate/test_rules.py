"""Every built-in rule does what its own examples say."""

import re
import tomllib
from collections import Counter

import pytest

from handrail.gate.footprint import footprint_of
from handrail.gate.rules.rule import Rule
from handrail.gate.rules.rulebook import BUILT_IN, built_in_tables
from handrail.verdict import Kind, Need
from tests.gate.judging import effects, kind

RULES = [
    Rule(names, table)
    for file in sorted(BUILT_IN.glob("*.toml"))
    for names, table in tomllib.loads(file.read_text()).items()
]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.names[0])
def test_examples(rule):
    assert rule.examples
    wrong = [
        (text, expected, effects(text)) for expected, text in rule.examples if kind(text) is not expected
    ]
    assert not wrong


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule.changes], ids=lambda rule: rule.names[0])
def test_undo_examples(rule):
    assert rule.undo_examples
    found = [(text, whole, footprint_of(effects(text))) for whole, text in rule.undo_examples]
    assert [(text, footprint) for text, whole, footprint in found if footprint.whole is not whole] == []


def test_each_program_has_one_rule_and_the_index_finds_it():
    names = Counter(name for rule in RULES for name in rule.names)
    assert [name for name, count in names.items() if count > 1] == []
    assert names.keys() == built_in_tables().keys()
    assert len(names) > 300


def test_no_read_expects_a_daemon_inside_an_overlay():
    """A socket there refuses connections, so the program would report that its daemon is down."""
    reads = [(rule, form) for rule in RULES for form in rule.forms if form.kind is Kind.READ]
    both = {rule.names[0] for rule, form in reads if {Need.OVERLAY, Need.BUS} <= rule.needs | form.needs}
    assert both == {"systemd-analyze"}  # whose `verify` asks no daemon


def test_summaries_use_only_known_fields():
    fields = {field for rule in RULES for form in rule.forms for field in re.findall("{.*?}", form.summary)}
    assert fields <= {"{}", "{paths}", "{arguments}"}
