"""In a survey, this module finds a command's footprint from its rule's `changes`."""

import posixpath
from collections.abc import Sequence

from handrail.footprint import Footprint
from handrail.gate import changes
from handrail.gate.commands import forms, options
from handrail.gate.commands.forms import Match
from handrail.gate.context import Context
from handrail.gate.rules.claims import WATCHES, Claim
from handrail.gate.rules.rule import Rule
from handrail.gate.words import SEVERAL, is_known, shown
from handrail.verdict import Kind

_CODE_ROLES = frozenset({"COMMAND", "XARGS", "SHELL", "POSIX", "PYTHON", "AWK", "SED"})
_WRITE_ROLES = ("PATH", "OUT", "ADD", "GONE")


def of_command(
    argv: Sequence[str], rules: Sequence[Rule], found: Match | None, summary: str, context: Context
) -> Footprint | None:
    """`found` is the form that gave the verdict, if any did. The result is None except in a survey."""
    if not context.analysis.survey:
        return None
    matches = [match for rule in rules for match in _matches(argv, rule)]
    claims = [claim for match in matches for claim in _claims(match, context)]
    is_sure = bool(matches) and all(map(_is_sure, matches))
    is_unknown = found is None or found.form.kind in (Kind.UNKNOWN, Kind.UNCLEAR)
    runs_code = any(verb == "code" for verb, _, _ in claims)
    if runs_code or (is_unknown and not is_sure):
        runs_code |= any(slot.role in _CODE_ROLES for r in rules for form in r.forms for slot in form.slots)
        return _unknown(argv[0], context, runs_code=runs_code)
    if found and not matches:
        claims = _by_roles(found, context)
    elif not is_sure:
        acts = any(verb in WATCHES for verb, _, _ in claims)
        claims.append(("unbounded" if acts else "irreversible", "", ""))
    return changes.of_claims(claims, summary, context, argv[0])


def of_wrapper(argv: Sequence[str], rule: Rule, context: Context) -> None:
    """A wrapper must really run in a rehearsal, unless its rule claims a change of its own."""
    if not context.analysis.survey:
        return
    claims = [claim for match in _matches(argv, rule) for claim in _claims(match, context)]
    summary = shown(f"runs {' '.join(argv)}")
    footprint = changes.of_claims(claims, summary, context, argv[0])
    context.add(Kind.READ, summary, argv=argv, footprint=footprint)


def _unknown(program: str, context: Context, *, runs_code: bool) -> Footprint:
    """A program that runs the script's other code gets no stand-in, which would hide that code too."""
    if runs_code:
        return Footprint(unknown=(context.command,), rehearsable=False)
    paths = [program]
    if "/" in program:
        paths = [posixpath.normpath(posixpath.join(start, program)) for start in context.directories]
    can_stand_in = all(is_known(path) and shown(path) == path and path[0] != "-" for path in paths)
    stand_ins = tuple(dict.fromkeys(paths)) if can_stand_in else ()
    return Footprint(unknown=(shown(program),), stand_ins=stand_ins, rehearsable=can_stand_in)


def _matches(argv: Sequence[str], rule: Rule) -> list[Match]:
    if not rule.changes:
        return []
    name, arguments = posixpath.basename(argv[0]), options.parse(argv[1:], rule.changes)
    candidates = (form for form in rule.changes.forms if not form.programs or name in form.programs)
    return list(filter(None, (forms.loose_match(rule.changes, form, arguments) for form in candidates)))


def _claims(match: Match, context: Context, claims: Sequence[Claim] = ()) -> list[changes.Filled]:
    fields: dict[str, list[str]] = {}
    for role, word in match.roles:
        fields.setdefault(role, []).append(word)
    return list(changes.fill(claims or match.form.claims, fields, context))


def _is_sure(match: Match) -> bool:
    """This is true if no word can make the command do more than the form claims."""
    arguments = match.arguments
    if "tame" in match.form.tags:
        return True
    single = [word for slot, word in match.operands if not slot.repeats]
    single += [value for _, value in arguments.options]
    may_shift = any(SEVERAL in word for word in single)
    return not (arguments.problems or arguments.maybe_options or may_shift) and forms.accepts_values(match)


def _by_roles(found: Match, context: Context) -> list[changes.Filled]:
    """With no entry in `changes`, a form that names the files that it writes is taken at its word."""
    claims = _claims(found, context, [Claim("tree", f"{{{role}}}") for role in _WRITE_ROLES])
    uses_network = any(role in ("FETCH", "SEND", "COPY") for role, _ in found.roles)
    beyond_files = "system" in found.form.tags or found.rule.needs or found.form.needs or uses_network
    if found.rule.changes and claims:
        return [*claims, ("unbounded", "", "")]
    if beyond_files or not claims:
        return [*claims, ("irreversible", "", "")]
    return claims if _is_sure(found) else [*claims, ("unbounded", "", "")]
