"""Reading the YAML and JSON files that define models, agents, skills and MCP servers."""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from pydantic import BaseModel, ValidationError

from deertrail.connectors.agents.backend import ConfigError
from deertrail.graph.strict import complaints, spell

T = TypeVar("T")
ModelT = TypeVar("ModelT", bound=BaseModel)


def load(path: Path, parse: Callable[[str], T]) -> T | None:
    """What `parse` makes of the file, or None if there is none. It is parsed again only after a change."""
    try:
        stat = os.stat(path)  # noqa: PTH116 - twice as quick, and every agent call looks at several files
        return cast(T, _parsed(path, parse, stat.st_mtime_ns, stat.st_size))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        cause = error.strerror or "it cannot be read"
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. Save it as UTF-8"
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a key.
        cause = f"line {error.problem_mark.line + 1}: {error.problem}" if error.problem_mark else "it is not YAML"
    except ValidationError as error:
        cause = explain(error)
    except (ValueError, yaml.YAMLError) as error:
        cause = str(error)
    raise ConfigError(f"{path.parent.name}/{path.name} cannot be used: {cause.rstrip('.')}.")


@lru_cache(maxsize=4096)
def _parsed(path: Path, parse: Callable[[str], object], modified: int, size: int) -> object:
    return parse(path.read_text("utf-8-sig"))


def explain(invalid: ValidationError) -> str:
    return " ".join(f"{spell(place)}: {text}" if place else text for place, text in complaints(invalid))


def yaml_object(text: str) -> dict[str, Any]:
    """Read as YAML 1.1, which is how DeerFlow reads the same files."""
    value = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}  # noqa: S506 - both are safe
    if not isinstance(value, dict):
        raise ValueError("it should hold keys with values")
    return value


def from_yaml(model: type[ModelT]) -> Callable[[str], ModelT]:
    """Keep the result in a constant: `load` remembers a file by its parser."""
    return lambda text: model.model_validate(yaml_object(text))


def fill_variables(value: Any, variables: Mapping[str, str], missing: Callable[[str], str]) -> Any:
    """Replaces each string that is, as a whole, `$NAME`."""
    if isinstance(value, str) and value.startswith("$"):
        return variables[value[1:]] if value[1:] in variables else missing(value[1:])
    if isinstance(value, list):
        return [fill_variables(item, variables, missing) for item in value]
    if isinstance(value, dict):
        return {key: fill_variables(item, variables, missing) for key, item in value.items()}
    return value
