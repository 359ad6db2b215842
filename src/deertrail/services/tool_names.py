"""The names under which models call workflows."""

import re
import unicodedata

from deertrail.errors import not_found
from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.store.runnable import id_by_short_key, short_key

_WORD_CHARS = 36
"""Models take names of 64 characters, and a client may put the server's name in front."""


def tool_name(workflow_id: str, workflow_name: str) -> str:
    """What the name has of Latin letters and digits, then a key that never changes."""
    letters = "".join(
        char for char in unicodedata.normalize("NFKD", workflow_name.casefold()) if not unicodedata.combining(char)
    )
    words = re.findall(r"[a-z0-9]+", letters.lower())
    if not (words and words[0][0].isalpha()):
        words.insert(0, "workflow")
    return f"{'_'.join(words)[:_WORD_CHARS].rstrip('_')}_{short_key(workflow_id)}"


async def workflow_id_of(deps: Deps, actor: Actor, name: str) -> str:
    """Only the key counts, so a name goes on working after its workflow is renamed."""
    if id := await deps.store.read(id_by_short_key, actor.user, name.rpartition("_")[2]):
        return id
    raise not_found("tool", name)
