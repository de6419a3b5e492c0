"""A request reaches a person by one of three routes: the view, a form in the client, or a terminal."""

import shlex

from mcp import MCPError, types

from handrail.errors import AskAgainError, HandrailError
from handrail.execution import questions, running
from handrail.execution.brief import Brief
from handrail.server import forms
from handrail.server.call import Call
from handrail.server.replies import Reply, changes_reply, result_reply
from handrail.settings import USUAL_STATE_DIR
from handrail.store.approvals import WHY_NOT
from handrail.store.changes import Change
from handrail.store.request import Request, Result, Route, State, Stop

Answer = Reply | types.InputRequiredResult

MOST_QUESTIONS = 5  # in one call; on a disposable host, no person is there to give up
# Some clients accept a form without fields on their own, and some submit its defaults. So `approve` has none.
APPROVE = {"approve": {"type": "boolean", "title": "Allow this to run once"}}
WAIVE = {
    "waive_login": {"type": "boolean", "title": "Keep it even if it locks this login out", "default": False}
}
SHOWN = (
    "Nothing has run yet. The person is being asked, and their decision and the result will come as a "
    "message: wait for it."
)
NO_ANSWER = {
    "decline": "The client declined the question, perhaps without showing it to anyone.",
    "cancel": "The question was dismissed without an answer.",
    "accept": "The client's answer was not valid: it lacked `approve: true`.",
}


async def run(call: Call, request: Request, wait: float | None = None) -> Reply:
    async with call.heartbeat(f"running on {request.hosts}"):
        outcome = await running.run(call.context, request, wait)
    if isinstance(outcome, Result):
        return result_reply(outcome)
    if not outcome:
        raise HandrailError(
            "Its outcome is unknown: the server that began it kept no record. Inspect the host."
        )
    reply = changes_reply(outcome, [target.host for target in request.targets])
    return reply.as_success if isinstance(request.action, Stop) else reply


def changes_of(call: Call, request: Request) -> list[Change]:
    found = (call.services.changes.find(target.change) for target in request.targets)
    return [change for change in found if change]


def stored_reply(call: Call, request: Request) -> Reply:
    """This repeats what a request came to, as far as the store knows."""
    if changes := changes_of(call, request):
        return changes_reply(changes, [target.host for target in request.targets])
    return result_reply(request.result) if request.result else Reply(request.message)


async def by_best_route(call: Call, request: Request, wait: float | None = None) -> Answer:
    await questions.approve_if_disposable(call.context, request)
    if call.client.shows_views and request.state is State.WAITING:
        return await by_view(call, request)
    return await by_form_or_terminal(call, request, wait)


async def by_view(call: Call, request: Request) -> Reply:
    """This runs nothing that waits: the view does, once the person allows it."""
    if request.state is State.WAITING:
        await questions.ask(call.context, request, Route.VIEW)
        reply = Reply(f"{SHOWN} If they see no approval view, {_terminal_route(call, request)}")
    else:
        reply = await run(call, request)
    data = {"id": request.token, "status": "OK", "detail": reply.whole}
    return Reply(f"Request {request.token}\n{reply.whole}", data, reply.is_error)


async def by_form_or_terminal(call: Call, request: Request, wait: float | None = None) -> Answer:
    await questions.approve_if_disposable(call.context, request)
    answer = (call.params.input_responses or {}).get("approval")
    asked_by_form = (request.state, request.route) == (State.WAITING, Route.FORM)
    if isinstance(answer, types.ElicitResult) and (asked_by_form or request.state is State.APPROVED):
        _record(call, request, answer, call.params.request_state or "")
    why = ""
    for _ in range(MOST_QUESTIONS):
        if request.state is State.WAITING and (form := await _ask(call, request, why)):
            return form
        if request.state is State.DENIED:
            call.services.approvals.report_denial(request)
            raise HandrailError(f"Nothing was run. {WHY_NOT[State.DENIED]}")
        try:
            return await run(call, request, wait)
        except AskAgainError as again:
            why, request = str(again), call.services.approvals.get(request.token, request.caller)
            await questions.approve_if_disposable(call.context, request)
    raise HandrailError(f"Nothing was run: the host keeps changing under it. {why}")


async def _ask(call: Call, request: Request, why: str) -> types.InputRequiredResult | None:
    """This gets an answer, returns a form for a newer client to answer, or raises that approval is pending."""
    approvals = call.services.approvals
    if request.route is Route.TERMINAL or not call.client.shows_forms:
        if not request.route:
            await questions.ask(call.context, request, Route.TERMINAL)
        raise pending(call, request, why)
    await questions.ask(call.context, request, Route.FORM)
    context = call.client.context
    about, brief = context.session.client_params, Brief.of(request)
    fields = APPROVE | WAIVE if brief.may_waive_login else APPROVE
    schema = {"type": "object", "properties": fields, "required": ["approve"]}
    if not (message := forms.message(about.client_info.name if about else "", brief, request.id)):
        approvals.leave_to_terminal(request, "too long for the client's form")
        raise pending(call, request, "This client's form would show only a part of the script.")
    if call.client.modern:
        form = types.ElicitRequest(
            params=types.ElicitRequestFormParams(message=message, requested_schema=schema)
        )
        return types.InputRequiredResult(input_requests={"approval": form}, request_state=request.nonce)
    try:
        answer = await context.session.elicit_form(message, schema, related_request_id=context.request_id)
    except (MCPError, ValueError):
        approvals.leave_to_terminal(request, "the client failed")
        raise pending(call, request, "The client could not ask.") from None
    _record(call, request, answer, request.nonce)
    return None


def _record(call: Call, request: Request, answer: types.ElicitResult, nonce: str) -> None:
    """Only a plain yes or no is a person's answer. One given in a terminal meanwhile stands, unless this is a no."""
    approvals = call.services.approvals
    allow = (answer.content or {}).get("approve") if answer.action == "accept" else None
    approvals.refresh(request)
    if request.state is not State.WAITING and not (request.state is State.APPROVED and allow is False):
        return
    if not isinstance(allow, bool):
        if answer.action != "cancel":  # or the model could ask until the person gives in
            approvals.leave_to_terminal(request, answer.action)
        raise pending(call, request, NO_ANSWER[answer.action])
    waives = (answer.content or {}).get("waive_login") is True
    approvals.answer(request, allow, Route.FORM, nonce, call.caller.name, waives)


def pending(call: Call, request: Request, why: str) -> HandrailError:
    return HandrailError(
        f"Nothing was run: approval is pending. {why}".strip()
        + f" Tell the person that {_terminal_route(call, request)}"
    )


def _terminal_route(call: Call, request: Request) -> str:
    words = ["handrail", "approve", request.id]
    if call.settings.state_dir != USUAL_STATE_DIR.expanduser():
        words += ["--state-dir", str(call.settings.state_dir)]
    return (
        f"they can decide by running `{shlex.join(words)}` in a terminal on the machine where handrail runs. "
        f"Once they have, repeat this call unchanged; or get_change(id={request.id}) waits for their answer."
    )
