"""When two names are the same. `exact` never errs towards yes, and `loose` never towards no."""

import re
import string
import unicodedata

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_POSTGRES_NAME_BYTES = 63
# What SQLite and MariaDB add to a subquery's repeated column names.
_RENAMING = re.compile(r"^my_exp_(\d+_)?|(:\d*)+$")


def exact(name: str, kind: str, *, quoted: bool = True) -> str:
    if kind != "postgres":
        return name.translate(_ASCII_LOWER)
    folded = name if quoted else name.translate(_ASCII_LOWER)
    return folded.encode()[:_POSTGRES_NAME_BYTES].decode(errors="ignore")


def loose(name: str) -> str:
    if not name.isascii():
        name = "".join(char for char in unicodedata.normalize("NFKD", name.upper()) if not unicodedata.combining(char))
    return _RENAMING.sub("", name.strip().lower())
