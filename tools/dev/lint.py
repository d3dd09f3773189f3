"""The formatters and linters. Each command counts as one check."""

from pathlib import Path

from building import build
from checkout import BUILD, ROOT, Argument, Tally, announce, capture
from packages import ensure_packages
from tidy import run_clang_tidy
from toolchain import Toolchain

CPP_FOLDERS = ["cmake", "include", "lib", "test", "tools"]
#: The programs and checks here are PyTorch as users write it, without types, so mypy skips them.
UNTYPED_TOOLS = {ROOT / "tools/torch-cases"}


def check(*command: Argument) -> Tally:
    outcome = capture(*command)
    if outcome.returncode == 0:
        return Tally(passed=1)
    print(outcome.stdout, flush=True)
    return Tally(failed=1)


def lint_python(python: Path) -> Tally:
    announce("ruff and mypy")
    tally = check(python, "-m", "ruff", "format", "--diff") + check(python, "-m", "ruff", "check")
    # Each tool is a program of its own, whose modules may share names with another's.
    for folder in sorted({path.parent for path in ROOT.glob("tools/*/*.py")} - UNTYPED_TOOLS):
        cache = BUILD / "lint/mypy" / folder.name
        tally += check(python, "-m", "mypy", "--cache-dir", cache, folder)
    package = ROOT / "python/unmat"
    return tally + check(python, "-m", "mypy", "--cache-dir", BUILD / "lint/mypy/unmat", package)


def lint_cpp(toolchain: Toolchain) -> Tally:
    announce("clang-format")
    files = [
        path.relative_to(ROOT)
        for folder in CPP_FOLDERS
        for pattern in ("*.c", "*.cpp", "*.h")
        for path in sorted((ROOT / folder).rglob(pattern))
    ]
    tally = check(toolchain.tool("clang-format"), "--dry-run", "--Werror", *files)
    build("UnmatGenerated")
    return tally + run_clang_tidy(toolchain)


def run_linters() -> Tally:
    toolchain = Toolchain()
    return lint_python(ensure_packages("lint")) + lint_cpp(toolchain)
