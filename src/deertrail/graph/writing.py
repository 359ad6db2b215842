"""Graphs as text that reads back the same, and diffs well."""

import json
import re

import yaml

from deertrail.jsontext import Json

_PLAIN = re.compile(r"(?!(?i:true|false|null)\Z)[^\W\d][\w -]*")


def as_json(document: Json) -> str:
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quotes whatever any version of YAML might read as something other than this text."""
        if re.search("[\x85\u2028\u2029]", data):
            style: str | None = '"'
        else:
            style = "|" if "\n" in data else None if _PLAIN.fullmatch(data) else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(document: Json) -> str:
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120)
