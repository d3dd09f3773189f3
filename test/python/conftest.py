import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "tools/torch-cases"))
pytest.register_assert_rewrite("check_ops")
