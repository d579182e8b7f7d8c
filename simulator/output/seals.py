"""Tells the code that this user's own runs saved from code that came with somebody else's folder.

A run seals each Python file, together with the scenario that calls it, under a key that stays in the
user's home. The seals go into meta.json, so they hold when the folder is moved, and only for this user.
"""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress

from platformdirs import user_state_path

_KEY_BYTES = 32


def seal(scenario: bytes, code: bytes) -> str | None:
    """None if there is nowhere to keep a key."""
    try:
        return hmac.new(hmac.digest(_key(), scenario, "sha256"), code, "sha256").hexdigest()
    except (OSError, RuntimeError):
        return None


def _key() -> bytes:
    path = user_state_path("motesim") / "key"
    with suppress(FileNotFoundError):
        if len(key := path.read_bytes()) == _KEY_BYTES:
            return key
        path.unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as file:  # only its owner may read it
        file.write(secrets.token_bytes(_KEY_BYTES))
        file.flush()
        with suppress(FileExistsError):  # a parallel run came first
            os.link(file.name, path)
    return path.read_bytes()
