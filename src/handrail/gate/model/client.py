"""The client asks a provider one question, with bounded retries. This module is slow to import."""

import asyncio
import re
from collections import deque

from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelConnectionError, ModelHTTPError, UnexpectedModelBehavior
from pydantic_ai.messages import ModelRequest, ModelResponse, SystemPromptPart, UserPromptPart
from pydantic_ai.models import Model as Api
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from handrail import settings
from handrail.gate.model.providers import connect
from handrail.gate.model.question import MalformedAnswerError, ModelError, Question, Usage
from handrail.verdict import Status

MAX_REQUESTS = 3
PAUSE_SECONDS = 0.5
MAX_PAUSE_SECONDS = 10
NO_SUCH_API = (404, 405, 501)
BUSY = (408, 429, 502, 503, 504, 529)
WORTH_RETRYING = (*BUSY, 500)
REMINDER = "\nYour last answer was malformed. Answer with the JSON object alone."


class Client:
    def __init__(self, config: settings.Gatekeeper) -> None:
        self._config = config
        try:
            self._provider = connect(config)
        except ModelError:
            raise
        except Exception as error:  # each SDK has its own errors for a bad name or address
            raise ModelError(f"its settings are not usable: {_tidy(str(error))}") from None
        self._apis = deque(self._provider.apis)  # the one that answered last comes first

    async def ask(self, question: Question, usage: Usage) -> tuple[Status, str]:
        secret = await self._provider.secret()
        apis, reminder = self._apis.copy(), ""
        failures: list[Exception] = []
        while apis and len(failures) < MAX_REQUESTS:
            if failures:
                await asyncio.sleep(_pause(failures[-1]))
            try:
                status, detail = question.read(await self._request(apis[0], question, reminder, usage))
            except Exception as error:  # whatever went wrong, there is no verdict
                failures.append(error)
                if isinstance(error, MalformedAnswerError):
                    reminder = REMINDER
                elif _code(error) not in (None, *WORTH_RETRYING):
                    apis.popleft()
                elif _code(error) not in BUSY:  # perhaps this is how the server says that it lacks the API
                    apis.rotate(-1)
            else:
                self._apis.rotate(-self._apis.index(apis[0]))
                return status, _hide(secret, detail)
        # That a server lacks one of the two OpenAI APIs is not why the other failed.
        telling = [error for error in failures if _code(error) not in NO_SUCH_API] or failures
        raise self._explain(telling[-1], secret)

    async def _request(self, api: Api, question: Question, reminder: str, usage: Usage) -> str:
        parameters = ModelRequestParameters()
        if self._config.structured_output and api.profile.get("supports_json_schema_output"):
            schema = OutputObjectDefinition(question.schema, name="verdict", strict=True)
            parameters = ModelRequestParameters(output_mode="native", output_object=schema)
        request = ModelRequest(
            [SystemPromptPart(question.instructions + reminder), UserPromptPart(question.text)]
        )
        response = await model_request(api, [request], model_request_parameters=parameters, instrument=False)
        _count(response, usage)
        if response.finish_reason not in ("stop", None):
            raise MalformedAnswerError(f"its answer was cut short ({response.finish_reason})")
        return response.text or ""

    def _explain(self, error: Exception, secret: str) -> ModelError:
        code = _code(error)
        if isinstance(error, MalformedAnswerError | UnexpectedModelBehavior):
            cause = error if isinstance(error, ModelError) else "its reply was empty, withheld or unreadable"
            return MalformedAnswerError(f"{cause}; try the model with `handrail eval`")
        if code in (401, 403):  # such a reply may quote part of the key
            return ModelError(f"access was refused (HTTP {code}); check {self._provider.credential}")
        if isinstance(error, ModelConnectionError):
            cause = _tidy(_hide(secret, str(_root(error)))) or type(_root(error)).__name__
            return ModelError(f"it could not be reached ({cause}); check its address and the network")
        said = _tidy(_hide(secret, _message(error)))
        if code is None:
            return ModelError(f"its reply could not be read ({said}); check its address")
        if code in NO_SUCH_API:
            remedy = "check --gatekeeper.model and the base URL, which usually ends in /v1"
        elif code in WORTH_RETRYING:
            remedy = "check the provider's status and your quota"
        else:
            remedy = "check the --gatekeeper.* settings; some models need --no-gatekeeper.structured-output"
        return ModelError(f"the provider answered HTTP {code} ({said}); {remedy}")


def _code(error: Exception) -> int | None:
    return error.status_code if isinstance(error, ModelHTTPError) else None


def _pause(error: Exception) -> float:
    """This returns the seconds to wait before the next request."""
    if isinstance(error, ModelHTTPError) and error.status_code in WORTH_RETRYING:
        asked = (error.headers or {}).get("retry-after", "")
        return min(int(asked), MAX_PAUSE_SECONDS) if asked.isdecimal() else PAUSE_SECONDS
    return 0


def _root(error: BaseException) -> BaseException:
    return _root(error.__cause__) if error.__cause__ else error


def _message(error: Exception) -> str:
    """This takes the provider's own words out of {"error": {"message": ...}} or a part of that."""
    said: object = error.body if isinstance(error, ModelHTTPError) else error
    for field in ("error", "message"):
        if isinstance(said, dict):
            said = said.get(field, said)
    return str(said or "no reason given")


def _hide(secret: str, text: str) -> str:
    """A placeholder key for a local server, such as "x", counts only as a whole word."""
    edge = r"\b" if len(secret) < 8 else ""
    return re.sub(edge + re.escape(secret) + edge, "[key]", text)


def _tidy(text: str) -> str:
    """This cuts a text to one short line without URLs, which may hold a password."""
    return " ".join(re.sub(r"https?://\S+", "[URL]", text[:2000]).split())[:200]


def _count(response: ModelResponse, usage: Usage) -> None:
    usage.replies += 1
    usage.input_tokens += response.usage.input_tokens
    usage.output_tokens += response.usage.output_tokens
    try:
        price = response.cost().total_price
    except (LookupError, ValueError, AssertionError):  # no list price, or no model's name in the reply
        price = None
    usage.dollars = None if price is None or usage.dollars is None else usage.dollars + float(price)
