"""Compiles tap-mysql and target-pg into the wheel's scripts.

The wheel is for the machine that builds it, unless TAP_WHEEL_TARGET names another, such as darwin/arm64.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PROGRAMS = ("tap-mysql", "target-pg")

# The binaries are static, so one Linux wheel serves both glibc and musl.
PLATFORM_TAGS = {
    "linux/amd64": "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
}


class GoBuildHook(BuildHookInterface):  # type: ignore[misc, type-arg, unused-ignore]
    """Runs `go build` before the wheel is packed."""

    scratch: tempfile.TemporaryDirectory[str]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        go = shutil.which("go")
        if go is None:
            raise SystemExit("building tap-mysql needs Go on PATH: install Go, or install a ready-made wheel")

        environment = {**os.environ, "CGO_ENABLED": "0"}
        if target := os.environ.get("TAP_WHEEL_TARGET"):
            if target not in PLATFORM_TAGS:
                raise SystemExit(f"TAP_WHEEL_TARGET {target!r} is unknown: use one of {', '.join(PLATFORM_TAGS)}")
            environment["GOOS"], environment["GOARCH"] = target.split("/")
            build_data["tag"] = f"py3-none-{PLATFORM_TAGS[target]}"
        else:
            build_data["infer_tag"] = True

        self.scratch = tempfile.TemporaryDirectory()
        # Given several packages and a folder, Go names each binary after its package.
        command = [go, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", self.scratch.name + os.sep]
        subprocess.run(command + [f"./cmd/{name}" for name in PROGRAMS], cwd=self.root, env=environment, check=True)
        build_data["pure_python"] = False
        for binary in Path(self.scratch.name).iterdir():
            build_data["shared_scripts"][str(binary)] = binary.name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
