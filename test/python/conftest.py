import sys
from pathlib import Path

import pytest
from unmat._torch import options

sys.path.append(str(Path(__file__).parents[2] / "tools/torch-cases"))
pytest.register_assert_rewrite("check_ops")

# Inductor takes seconds for each graph, and has tests of its own.
options.may_choose_inductor = False
