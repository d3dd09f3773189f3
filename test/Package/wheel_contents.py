# RUN: %pytest %s
"""What a wheel says of its library: the platform tag and the licence notices."""

import json
import re
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/dev"))

from build_tree import CACHE
from checkout import BUILD, ROOT, DevError
from notices import (
    check_licence_expression,
    find_header_notices,
    find_notices,
    read_linked_archives,
)
from wheels import choose_platform_tag

HEADERS = """
  0x0000000000000001 (NEEDED)  Shared library: [libc.so.6]
  0x0010:   Name: GLIBC_2.9  Flags: none  Version: 3
  0x0020:   Name: GLIBC_2.34  Flags: none  Version: 2
"""


def test_tag_follows_the_newest_symbol():
    assert choose_platform_tag(HEADERS).startswith("manylinux_2_34_")


def test_other_libraries_are_refused():
    with pytest.raises(DevError, match="needs libz3.so.4"):
        choose_platform_tag(HEADERS + "(NEEDED)  Shared library: [libz3.so.4]")


def test_only_linked_archives_of_others_count(tmp_path):
    rows = ["members\textracted\tarchive", "3\t1\t/a.a", "3\t0\t/b.a", f"3\t3\t{BUILD}/lib/own.a"]
    (tmp_path / "archives.tsv").write_text("\n".join(rows))
    assert read_linked_archives(tmp_path / "archives.tsv") == {Path("/a.a")}


def test_notices_of_conda_packages(tmp_path):
    (tmp_path / "conda-meta").mkdir()
    for name in ("linked", "unused"):
        record = {"name": name, "files": [f"lib/{name}.a"], "extracted_package_dir": str(tmp_path)}
        (tmp_path / f"conda-meta/{name}-1-0.json").write_text(json.dumps(record))
    archives = {tmp_path / "lib/linked.a"}
    with pytest.raises(DevError, match="cannot find the licence of linked-1-0"):
        find_notices(archives)
    licence = tmp_path / "info/licenses/COPYING"
    licence.parent.mkdir(parents=True)
    licence.touch()
    assert find_notices(archives) == {"linked/COPYING": licence}


SUPPORT = (Path(CACHE["MLIR_DIR"]).parents[1] / "libLLVMSupport.a").resolve()
LINKED = {SUPPORT, *map(Path, ["libMLIRIR.a", "libstdc++.a", "libz.a", "libzstd.a"])}


def read_licence_expression():
    project = (ROOT / "pyproject.toml").read_text()
    return re.search(r'^license = """(.*?)"""', project, re.M | re.S)[1].replace("\\\n", "")


def test_notices_of_code_that_llvm_took_from_others():
    notices = find_header_notices(LINKED)
    assert "Yann Collet" in notices["llvm-headers/xxhash.h"].read_text()
    assert "llvm-headers/ConvertUTF.h" in notices and "llvm-headers/Error.h" not in notices


def test_licence_expression_covers_what_is_linked():
    expression = read_licence_expression()
    check_licence_expression(expression, LINKED)
    licences = expression.split(" AND ")
    for omitted in licences:
        with pytest.raises(DevError, match=f"lacks {omitted}, which covers"):
            check_licence_expression(" AND ".join(set(licences) - {omitted}), LINKED)
    with pytest.raises(DevError, match="the licence of libnew.a is not known"):
        check_licence_expression(expression, {Path("libnew.a")})


def test_licence_file_holds_the_terms():
    terms = (ROOT / "LICENSE").read_text()
    assert re.findall(r"^   (\d)\. [A-Z]", terms, re.M) == list("123456789")
    assert "END OF TERMS AND CONDITIONS" in terms and "LLVM Exceptions to the Apache 2.0" in terms
