"""Runs each shell command of a page, and looks for the listing after it in what it prints.

The lines of a listing must be whole lines of the output, in order. `...` matches anything.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]

page = Path(sys.argv[1]).read_text()
pairs = re.findall(r"```sh\n([^`]*)```\n```\w*\n([^`]*)```", page)
assert pairs and len(pairs) == page.count("```sh"), "each command needs a listing"
for command, listing in pairs:
    printed = subprocess.check_output(
        command, shell=True, cwd=ROOT, stderr=subprocess.STDOUT, text=True
    )
    remaining = (" ".join(line.split()) for line in printed.splitlines())
    for wanted in listing.splitlines():
        pattern = ".*".join(map(re.escape, wanted.strip().split("...")))
        found = any(re.fullmatch(pattern, line) for line in remaining)
        assert found, f"{command}does not print\n{wanted}\nbut\n{printed}"
