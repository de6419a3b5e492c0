"""This module connects to the provider that the settings name, and imports only that provider's SDK."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic_ai.models import Model as Api
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings

from handrail.gate.model.question import ModelError
from handrail.settings import Gatekeeper as Config

if TYPE_CHECKING:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModelSettings
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

OPENAI_URL = "https://api.openai.com/v1"
MAX_TOKENS = 8000  # reasoning included
TAKES_A_SCHEMA = ModelProfile(supports_json_schema_output=True)


@dataclass(frozen=True)
class Provider:
    apis: list[Api]  # in the order to try them
    credential: str  # its name, for messages
    secret: Callable[[], Awaitable[str]]  # its present value, to keep out of messages


def connect(config: Config) -> Provider:
    """This blocks while it imports an SDK and finds credentials."""
    assert config.provider and config.model
    build = {
        "openai": _openai,
        "anthropic": _anthropic,
        "gemini": _gemini,
        "openrouter": _openrouter,
        "vertex_ai": _vertex_ai,
    }
    return build[config.provider](config, config.model)


def _openai(config: Config, model: str) -> Provider:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    base_url = config.openai.base_url or _environment("OPENAI_API_BASE", "OPENAI_BASE_URL")
    if base_url:
        key = _key("OPENAI_API_KEY") if _environment("OPENAI_API_KEY") else "no-key-set"
        return _keyed(_compatible(config, model, _openai_client(base_url, key)), "OPENAI_API_KEY", key)
    key = _key("OPENAI_API_KEY")
    provider = OpenAIProvider(openai_client=_openai_client(OPENAI_URL, key))
    options = _openai_options(config) | {"openai_store": False, "max_tokens": MAX_TOKENS}
    return _keyed([OpenAIResponsesModel(model, provider=provider, settings=options)], "OPENAI_API_KEY", key)


def _compatible(config: Config, model: str, client: "AsyncOpenAI") -> list[Api]:
    """Chat completions are tried before Responses, since llama.cpp follows a schema only in the first.

    No token limit is sent: a small server refuses one that is above its context.
    """
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel

    common: dict[str, Any] = {"provider": _unnamed(client), "profile": TAKES_A_SCHEMA}
    options = _openai_options(config)
    return [
        OpenAIChatModel(model, settings=options, **common),
        OpenAIResponsesModel(model, settings=options | {"openai_store": False}, **common),
    ]


def _openrouter(config: Config, model: str) -> Provider:
    """Requests are plain chat completions, since the base URL may be a proxy without OpenRouter's fields."""
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    key, own = _key("OPENROUTER_API_KEY"), config.openrouter
    extra: dict[str, Any] = {}
    if effort := config.reasoning_effort:
        extra["reasoning"] = {"enabled": False} if effort == "none" else {"enabled": True, "effort": effort}
    if own.quantization:
        extra["provider"] = {"quantizations": [own.quantization]}
    if own.template_kwargs:
        extra["chat_template_kwargs"] = own.template_kwargs
    client = _openai_client(own.base_url or "https://openrouter.ai/api/v1", key)
    # OpenRouter's own names are vendor/model; any other is a proxy's.
    provider = OpenRouterProvider(openai_client=client) if "/" in model else _unnamed(client)
    options = ModelSettings(temperature=config.temperature, max_tokens=MAX_TOKENS, extra_body=extra)
    api = OpenAIChatModel(model, provider=provider, settings=options, profile=TAKES_A_SCHEMA)
    return _keyed([api], "OPENROUTER_API_KEY", key)


def _anthropic(config: Config, model: str) -> Provider:
    from anthropic import AsyncAnthropic

    key = _key("ANTHROPIC_API_KEY")
    version = {"anthropic-version": "2023-06-01"}  # later ones take no temperature
    client = AsyncAnthropic(api_key=key, max_retries=0, default_headers=version)
    return _keyed([_claude(config, model, client)], "ANTHROPIC_API_KEY", key)


def _claude(config: Config, model: str, client: Any) -> Api:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    _ = client.beta.messages  # imported on first use, which would be on the event loop
    provider = AnthropicProvider(anthropic_client=client)
    return AnthropicModel(model, provider=provider, settings=_options(config))


def _gemini(config: Config, model: str) -> Provider:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    key = _key("GOOGLE_API_KEY", "GEMINI_API_KEY")
    api = GoogleModel(model, provider=GoogleProvider(api_key=key), settings=_options(config))
    return _keyed([api], "GOOGLE_API_KEY or GEMINI_API_KEY", key)


def _vertex_ai(config: Config, model: str) -> Provider:
    own = config.vertex_ai
    project = own.project or _environment("VERTEXAI_PROJECT", "GOOGLE_CLOUD_PROJECT")
    location = own.location or _environment("VERTEXAI_LOCATION") or "global"
    if not project:
        raise ModelError("Vertex AI needs a project; set --gatekeeper.vertex-ai.project or VERTEXAI_PROJECT")
    credentials, token = _google_credentials()

    if model.startswith("claude"):
        from anthropic import AsyncAnthropicVertex

        claude = AsyncAnthropicVertex(
            project_id=project, region=location, credentials=credentials, max_retries=0
        )
        apis = [_claude(config, model, claude)]
    elif model.startswith("gemini"):
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google_cloud import GoogleCloudProvider

        provider = GoogleCloudProvider(credentials=credentials, project=project, location=location)
        apis = [GoogleModel(model, provider=provider, settings=_options(config))]
    else:
        region = "" if location == "global" else f"{location}-"
        host = f"{region}aiplatform.googleapis.com"
        url = own.base_url or f"https://{host}/v1/projects/{project}/locations/{location}/endpoints/openapi"
        apis = _compatible(config, model, _openai_client(url, token))
    return Provider(apis, "Google's application default credentials", token)


def _google_credentials() -> tuple[Any, Callable[[], Awaitable[str]]]:
    """This returns the application default credentials, and a function that gives their current token."""
    import google.auth
    from google.auth.exceptions import GoogleAuthError
    from google.auth.transport.requests import Request

    remedy = "set GOOGLE_APPLICATION_CREDENTIALS or run `gcloud auth application-default login`"
    try:
        credentials: Any = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]
    except GoogleAuthError:
        raise ModelError(f"no usable Google credentials were found; {remedy}") from None

    async def token() -> str:
        if not credentials.valid:
            try:
                await asyncio.to_thread(credentials.refresh, Request())
            except GoogleAuthError as error:
                raise ModelError(f"Google gave no access token ({type(error).__name__}); {remedy}") from None
        return str(credentials.token)

    return credentials, token


def _openai_client(base_url: str, key: str | Callable[[], Awaitable[str]]) -> "AsyncOpenAI":
    from openai import AsyncOpenAI

    if not base_url.lower().startswith(("http://", "https://")):
        raise ModelError("its base URL must start with http:// or https://")
    client = AsyncOpenAI(base_url=base_url, api_key=key, max_retries=0)
    _ = client.responses, client.chat  # imported on first use, which would be on the event loop
    return client


def _unnamed(client: "AsyncOpenAI") -> "OpenAICompatibleProvider":
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    return OpenAICompatibleProvider("openai-compatible", openai_client=client)


def _options(config: Config) -> ModelSettings:
    options = ModelSettings(temperature=config.temperature, max_tokens=MAX_TOKENS)
    if effort := config.reasoning_effort:
        options["thinking"] = False if effort == "none" else effort
    return options


def _openai_options(config: Config) -> "OpenAIChatModelSettings":
    """The effort is sent as set, where `thinking` would be dropped for a model that is not on a list."""
    options: OpenAIChatModelSettings = {"temperature": config.temperature}
    if config.reasoning_effort:
        options["openai_reasoning_effort"] = config.reasoning_effort
    return options


def _environment(*names: str) -> str:
    return next((value for name in names if (value := os.environ.get(name, "").strip())), "")


def _key(*names: str) -> str:
    key = _environment(*names)
    if not key:
        raise ModelError(f"it has no key; set {' or '.join(names)} in the server's environment")
    if not (key.isascii() and key.isprintable()):
        raise ModelError(f"{' or '.join(names)} holds a character that no key has; set it again")
    return key


def _keyed(apis: list[Api], name: str, key: str) -> Provider:
    async def secret() -> str:
        return key

    return Provider(apis, name, secret)
