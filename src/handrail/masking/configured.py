"""This module builds the mask that the settings call for."""

import os
from collections.abc import Iterable
from functools import partial

from handrail.masking import Mask, mask
from handrail.settings import Settings

PROVIDER_KEYS = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "gemini": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "openrouter": ("OPENROUTER_API_KEY",),
}
SHORTEST_KEY = 12  # local model servers are given stand-ins such as `none` or `ollama`
SHORTEST_SECRET = 4  # hiding a shorter one everywhere would wreck the text, and so spell it out


def masker(settings: Settings, known: Iterable[str] = (), path: str = "") -> Mask:
    """The mask hides what looks like a secret, and the server's own and the `known` ones wherever they stand.

    `path` is the file that the text comes from, if it is one file's.
    """
    if not settings.mask_secrets:
        return str
    auth = settings.auth
    clients = (client.client_secret for client in (auth.google, auth.github, auth.introspection) if client)
    own = [secret.get_secret_value() for secret in (settings.key_passphrase, *clients) if secret]
    keys = (os.environ.get(name, "").strip() for names in PROVIDER_KEYS.values() for name in names)
    own += (key for key in keys if len(key) >= SHORTEST_KEY)
    literals = [secret for secret in (*own, *known) if len(secret) >= SHORTEST_SECRET]
    return partial(mask, literals=literals, path=path)
