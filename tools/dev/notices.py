"""The licence notices of the packages whose code is linked into the library."""

import csv
import json
import re
from fnmatch import fnmatch
from pathlib import Path

from checkout import BUILD, DevError, capture
from conda_forge import DOWNLOADS

#: Each file, by its path below the wheel's folder of notices.
Notices = dict[str, Path]

LLVM_LICENCE = "Apache-2.0 WITH LLVM-exception"
#: The SPDX names of the terms on each archive, or on the code of each header in LLVM that has terms
#: of its own. The first pattern that matches counts.
LICENCES = {
    # Its regular expressions are Henry Spencer's.
    "libLLVMSupport.a": [LLVM_LICENCE, "BSD-3-Clause"],
    "libLLVM*.a": [LLVM_LICENCE],
    "libMLIR*.a": [LLVM_LICENCE],
    "libstdc++*.a": ["GPL-3.0-or-later WITH GCC-exception-3.1"],
    "libgcc*.a": ["GPL-3.0-or-later WITH GCC-exception-3.1"],
    "libz.a": ["Zlib"],
    "libzstd.a": ["BSD-3-Clause"],
    # glibc lets these stubs be linked into any program, with no restriction.
    "lib*_nonshared.a": [],
    "blake3.h": ["CC0-1.0"],
    "ConvertUTF.h": ["Unicode-DFS-2015"],
    # It is in the public domain.
    "MD5.h": [],
    "xxhash.h": ["BSD-2-Clause"],
}


def read_linked_archives(statistics: Path) -> set[Path]:
    """Others' archives that gave at least one member, from lld's --print-archive-stats."""
    with statistics.open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    linked = {(BUILD / row["archive"]).resolve() for row in rows if int(row["extracted"]) > 0}
    return {archive for archive in linked if not archive.is_relative_to(BUILD.resolve())}


def find_conda_notices(prefix: Path, archives: set[Path]) -> Notices:
    notices = {}
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if archives.isdisjoint(prefix / file for file in package["files"]):
            continue
        unpacked = Path(package.get("extracted_package_dir") or DOWNLOADS / record.stem)
        files = [path for path in sorted(unpacked.glob("info/licenses/**/*")) if path.is_file()]
        if not files:
            raise DevError(f"cannot find the licence of {record.stem} in {unpacked}")
        for file in files:
            notices[f"{package['name']}/{file.relative_to(unpacked / 'info/licenses')}"] = file
    return notices


def find_debian_notices(archives: set[Path]) -> Notices:
    owners = capture("dpkg-query", "--search", *sorted(archives))
    if owners.returncode != 0:
        raise DevError(f"cannot tell whose licence covers a linked library:\n{owners.stdout}")
    notices = {}
    for package in sorted({line.partition(":")[0] for line in owners.stdout.splitlines()}):
        notice = notices[f"{package}/copyright"] = Path("/usr/share/doc", package, "copyright")
        # Debian keeps the text of the usual licences in one place.
        for name in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", notice.read_text()):
            if Path("/usr/share", name).exists():
                notices[name] = Path("/usr/share", name)
    return notices


def find_header_notices(archives: set[Path]) -> Notices:
    """LLVM's headers for code that it took from others. Its packages' notices omit some."""
    own_terms = re.compile(rf"Copyright|SPDX-License-Identifier: (?!{LLVM_LICENCE})")
    return {
        f"llvm-headers/{header.name}": header
        for archive in archives
        if archive.name == "libLLVMSupport.a"
        for folder in ("llvm/ADT", "llvm/Support", "llvm-c")
        for header in sorted((archive.parents[1] / "include" / folder).glob("*.h"))
        if own_terms.search(header.read_text(encoding="utf-8"))
    }


def check_licence_expression(expression: str, archives: set[Path]) -> None:
    """Refuses an SPDX expression that leaves out the terms of any code that is linked in."""
    for file in sorted([*archives, *find_header_notices(archives).values()]):
        pattern = next((pattern for pattern in LICENCES if fnmatch(file.name, pattern)), None)
        if pattern is None:
            raise DevError(f"the licence of {file} is not known: add it to {__file__}")
        for licence in LICENCES[pattern]:
            if licence not in expression.split(" AND "):
                raise DevError(f"`license` in pyproject.toml lacks {licence}, which covers {file}")


def find_notices(archives: set[Path]) -> Notices:
    notices = find_header_notices(archives)
    for prefix in {
        p for archive in archives for p in archive.parents if (p / "conda-meta").is_dir()
    }:
        own = {archive for archive in archives if archive.is_relative_to(prefix)}
        notices |= find_conda_notices(prefix, own)
        archives = archives - own
    return notices | (find_debian_notices(archives) if archives else {})
