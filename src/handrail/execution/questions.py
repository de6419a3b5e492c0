"""Before a person is asked, handrail learns what they must know. No route shows anything else."""

from handrail.execution.context import Context
from handrail.hosts import system_of
from handrail.store.preview import Code, Note, Preview
from handrail.store.request import Request, Route, RunScript, State, Target, Undo


async def ask(context: Context, request: Request, route: Route) -> None:
    """This opens the question on a route. A question that is put again keeps its previews."""
    approvals = context.runtime.approvals
    previews = request.previews
    if not (previews or request.sandboxed):
        previews = {target.host: await preview(context, request, target) for target in request.targets}
    warnings = request.warnings
    if any(_same(request, denied) for denied in approvals.having(State.DENIED)):
        warnings = tuple(dict.fromkeys([*warnings, Note(Code.DENIED_EARLIER)]))
    approvals.ask(request, route, previews, warnings)


async def approve_unasked(context: Context, request: Request) -> None:
    """A change to a disposable host takes the same path as any other, with nobody to answer."""
    await ask(context, request, Route.DISPOSABLE)
    nobody = "nobody: the host is disposable"
    context.runtime.approvals.answer(request, True, Route.DISPOSABLE, request.nonce, nobody)


async def preview(context: Context, request: Request, target: Target) -> Preview:
    from handrail.execution import rehearsal, undo  # on first use, since start-up time counts

    host, action, runtime = context.host_of(target), request.action, context.runtime
    if isinstance(action, Undo):
        return await undo.preview_undo(host, runtime.changes.get(action.change), runtime.mask)
    if action.script.readonly:
        return Preview((await system_of(host)).runs_as)
    return await rehearsal.preview(host, action.script, action.verdict.effects, runtime.mask)


def _same(one: Request, other: Request) -> bool:
    """A new description or timeout does not make it another request."""

    def essence(request: Request) -> tuple[str, ...]:
        action = request.action
        return (
            request.caller,
            request.hosts,
            action.script.text if isinstance(action, RunScript) else action.change,
        )

    return essence(one) == essence(other)
