"""Builds the self-contained library, and finds what a wheel must say of it."""

import platform
import re
import shutil
from pathlib import Path

from building import build
from checkout import BUILD, ROOT, DevError, announce, capture, run_quietly
from notices import Notices, check_licence_expression, find_notices, read_linked_archives
from packages import ensure_packages
from toolchain import Toolchain

STANDALONE = BUILD / "standalone"
LIBRARY = STANDALONE / "libunmat.so"
ARCHIVES = STANDALONE / "archives.tsv"
MAX_WHEEL_BYTES = 64 << 20
#: Every manylinux system has these.
SYSTEM_LIBRARY = re.compile(r"ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt)\.so\.\d")


def build_library() -> None:
    build("unmat-standalone")


def list_notices() -> Notices:
    return find_notices(read_linked_archives(ARCHIVES))


def gather_notices(licence_expression: str) -> list[str]:
    """Copies the notices into the checkout, since a wheel's licence files must lie there."""
    check_licence_expression(licence_expression, read_linked_archives(ARCHIVES))
    copies = []
    for name, path in list_notices().items():
        copy = BUILD / "notices" / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        copies.append(str(copy.relative_to(ROOT)))
    return copies


def choose_platform_tag(headers: str) -> str:
    """The tag for a library of which `readelf --dynamic --version-info` prints `headers`."""
    needed = re.findall(r"\(NEEDED\).*\[(.+)\]", headers)
    if others := [name for name in needed if not SYSTEM_LIBRARY.fullmatch(name)]:
        raise DevError(f"the library is not self-contained: it needs {', '.join(others)}")
    glibc = max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", headers))
    # pip knows no older tag for AArch64.
    return f"manylinux_2_{max(glibc, 17)}_{platform.machine()}"


def find_platform_tag() -> str:
    readelf = Toolchain().tool("llvm-readelf")
    return choose_platform_tag(capture(readelf, "--dynamic", "--version-info", LIBRARY).stdout)


def build_wheel() -> Path:
    # pip would hide the progress of the build.
    build_library()
    announce("packing the wheel")
    folder = ROOT / "dist"
    shutil.rmtree(folder, ignore_errors=True)
    python = ensure_packages("wheel")
    run_quietly(python, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}")
    (wheel,) = folder.glob("*.whl")
    if wheel.stat().st_size > MAX_WHEEL_BYTES:
        raise DevError(f"{wheel} is larger than {MAX_WHEEL_BYTES >> 20} MiB")
    return wheel
