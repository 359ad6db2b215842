"""Puts the examples and the Studio in the wheel. Without Node.js there is no Studio, and `/` says how to get it."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLE = "src/deertrail/api/static"


class StudioHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # A checkout serves whatever `make studio` last built.
            return
        for example in Path(self.root, "examples").glob("*.yaml"):
            build_data["force_include"][str(example)] = f"deertrail/examples/{example.name}"
        if failure := self._build():
            self.app.display_warning(f"The wheel will have no Studio: {failure}.")
        else:
            build_data["artifacts"].append(f"/{BUNDLE}")

    def _build(self) -> str | None:
        npm = shutil.which("npm")
        if npm is None:
            return "npm was not found. Install Node.js 20.19 or newer to include it"
        for arguments in (["ci", "--ignore-scripts"], ["run", "build"]):
            if subprocess.run([npm, *arguments], cwd=Path(self.root, "studio"), check=False).returncode:  # noqa: S603
                return f"`npm {' '.join(arguments)}` failed. It needs Node.js 20.19 or newer"
        return None
