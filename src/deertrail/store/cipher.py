"""Encrypts secrets before they reach the database."""

import base64
import contextlib
import os
import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.settings import Settings


class Cipher:
    """Seals with `secret_key`, or else the newest key in the key file. Opens with those and `old_secret_keys`."""

    def __init__(self, settings: Settings) -> None:
        self.key_file = settings.home / "secret.key"
        self._set_keys = [settings.secret_key.get_secret_value()] if settings.secret_key else []
        self._old_keys = [key.get_secret_value() for key in settings.old_secret_keys]
        self._keyring: MultiFernet | None = None

    def seal(self, secrets: dict[str, Json]) -> str:
        # The file is read each time, since another process may have rotated the key.
        [newest, *_] = self._set_keys or self._generated_keys() or self._generate_first_key()
        return _fernet(newest).encrypt(jsontext.encode(secrets)).decode()

    def open(self, text: str) -> dict[str, Json]:
        if self._keyring:
            with contextlib.suppress(InvalidToken):
                return dict(jsontext.decode(self._keyring.decrypt(text)))
        if keys := [*self._set_keys, *self._generated_keys(), *self._old_keys]:
            self._keyring = MultiFernet(map(_fernet, keys))
            with contextlib.suppress(InvalidToken):
                return dict(jsontext.decode(self._keyring.decrypt(text)))
        raise WorkflowError(
            Code.STATE_CONFLICT,
            "A stored secret was encrypted with a key that this process does not have. Give every process the same "
            "DEERTRAIL_SECRET_KEY, list an earlier key in DEERTRAIL_OLD_SECRET_KEYS, or enter the secret again.",
        )

    def generate_next_key(self) -> None:
        """Puts a new key first in the key file. The earlier ones stay, to open backups and writes under way."""
        self._write_keys([_new_key(), *self._generated_keys()], os.replace)

    def _generated_keys(self) -> list[str]:
        try:
            return self.key_file.read_text("utf-8-sig").split()
        except FileNotFoundError:
            return []

    def _generate_first_key(self) -> list[str]:
        # A link fails if the name is taken, so processes that start together all end up with the winner's key.
        with contextlib.suppress(FileExistsError):
            self._write_keys([_new_key()], os.link)
        if keys := self._generated_keys():
            return keys
        raise WorkflowError(
            Code.STATE_CONFLICT,
            f"The key file {self.key_file.name} in the home folder is empty. Restore it, or delete it for a new key.",
        )

    def _write_keys(self, keys: list[str], put_in_place: Callable[[Path, Path], None]) -> None:
        """The key file appears whole, on disk and readable by its owner alone, or not at all."""
        home = self.key_file.parent
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=home, prefix=".key-")
        try:
            with os.fdopen(descriptor, "w") as draft:
                draft.write("\n".join(keys) + "\n")
                draft.flush()
                os.fsync(descriptor)
            put_in_place(Path(name), self.key_file)
        finally:
            Path(name).unlink(missing_ok=True)
        if os.name == "posix":
            folder = os.open(home, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)


def _new_key() -> str:
    return secrets.token_urlsafe(32)


def _fernet(key: str) -> Fernet:
    derived = HKDF(SHA256(), length=32, salt=None, info=b"deertrail stored secrets").derive(key.encode())
    return Fernet(base64.urlsafe_b64encode(derived))
