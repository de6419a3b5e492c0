"""The three routes to a person: the view, a form in the client, and a terminal."""

import shlex

from mcp import MCPError, types

from handrail.errors import AskAgainError, HandrailError
from handrail.execution.brief import Brief
from handrail.hosts import Host
from handrail.server import forms
from handrail.server.call import Call
from handrail.server.guarded import execute, put
from handrail.server.replies import Reply
from handrail.settings import USUAL_STATE_DIR
from handrail.store.approvals import WHY_NOT
from handrail.store.request import Request, State

# Some clients accept a form without fields on their own, and some submit its defaults. So the field has none.
FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Allow this script to run once"}},
    "required": ["approve"],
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


async def by_view(call: Call, request: Request, host: Host) -> Reply:
    """Runs nothing that waits: the view does, once the person allows it."""
    if request.state is State.APPROVED:
        ran = await execute(call, request, host)
        detail, failed = ran.whole, ran.is_error
    else:
        await put(call, request, host, "view")
        detail, failed = f"{SHOWN} If they see no approval view, {_terminal_route(call, request)}", False
    return Reply(
        f"Request {request.token}\n{detail}", {"id": request.token, "status": "OK", "detail": detail}, failed
    )


async def by_form_or_terminal(call: Call, request: Request, host: Host) -> Reply | types.InputRequiredResult:
    try:
        return await _ask_and_run(call, request, host)
    except AskAgainError as again:
        if request.route == "terminal" or not call.client.shows_forms:
            raise _pending(call, request, str(again)) from None
        return await _by_form(call, request, host)


async def _ask_and_run(call: Call, request: Request, host: Host) -> Reply | types.InputRequiredResult:
    if request.state is State.APPROVED:
        return await execute(call, request, host)
    if request.route == "terminal" or not call.client.shows_forms:
        if not request.route:
            await put(call, request, host, "terminal")
        raise _pending(call, request, "")
    answer = (call.params.input_responses or {}).get("approval")
    if isinstance(answer, types.ElicitResult) and request.route == "elicitation":
        return await _heed(call, request, host, answer, call.params.request_state or "")
    return await _by_form(call, request, host)


async def _by_form(call: Call, request: Request, host: Host) -> Reply | types.InputRequiredResult:
    await put(call, request, host, "elicitation")
    about = call.client.context.session.client_params
    message = forms.message(about.client_info.name if about else "", Brief.of(request), request.token[:8])
    if not message:
        call.services.approvals.leave_to_terminal(request, "too long for the client's form")
        raise _pending(call, request, "This client's form would show only a part of the script.")
    if call.client.modern:
        form = types.ElicitRequest(
            params=types.ElicitRequestFormParams(message=message, requested_schema=FORM)
        )
        return types.InputRequiredResult(input_requests={"approval": form}, request_state=request.nonce)
    context = call.client.context
    try:
        answer = await context.session.elicit_form(message, FORM, related_request_id=context.request_id)
    except (MCPError, ValueError):
        call.services.approvals.leave_to_terminal(request, "the client failed")
        raise _pending(call, request, "The client could not ask.") from None
    return await _heed(call, request, host, answer, request.nonce)


async def _heed(call: Call, request: Request, host: Host, answer: types.ElicitResult, nonce: str) -> Reply:
    approvals = call.services.approvals
    allow = (answer.content or {}).get("approve") if answer.action == "accept" else None
    if not isinstance(allow, bool):
        if answer.action != "cancel":  # or the model could ask until the person gives in
            approvals.leave_to_terminal(request, answer.action)
        raise _pending(call, request, NO_ANSWER[answer.action])
    approvals.answer(request, allow, "elicitation", nonce, call.caller.name)
    if not allow:
        raise HandrailError(f"Nothing was run. {WHY_NOT[State.DENIED]}")
    return await execute(call, request, host)


def _pending(call: Call, request: Request, why: str) -> HandrailError:
    return HandrailError(
        f"Nothing was run: approval is pending. {why}".strip()
        + f" Tell the person that {_terminal_route(call, request)}"
    )


def _terminal_route(call: Call, request: Request) -> str:
    words = ["handrail", "approve", request.token[:8]]
    if call.settings.state_dir != USUAL_STATE_DIR.expanduser():
        words += ["--state-dir", str(call.settings.state_dir)]
    return (
        f"they can decide by running `{shlex.join(words)}` in a terminal on the machine where handrail runs. "
        "Once they have, repeat this call unchanged."
    )
