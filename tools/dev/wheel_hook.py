"""Hatchling's build hook: a wheel sets up the toolchain and builds the library, as ./dev does."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))

import wheels


class LibraryHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An editable install finds the library in build/.
        if version == "editable":
            return
        wheels.build_library()
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{wheels.find_platform_tag()}"
        build_data["force_include"][str(wheels.LIBRARY)] = "unmat/libunmat.so"
        # Which notices are due is known only once the library is linked.
        project = self.metadata.core
        project.license_files.extend(wheels.gather_notices(project.license_expression))
