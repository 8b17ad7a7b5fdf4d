import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def run_script(tmp_path):
    """Run Python source in a process of its own. A variable set to None is removed."""

    def run(source, **variables):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source))
        environment = {k: v for k, v in (os.environ | variables).items() if v is not None}
        return subprocess.run(
            [sys.executable, script],
            env=environment,
            capture_output=True,
            text=True,
            timeout=240,
            close_fds=False,  # Lets subprocess spawn rather than fork.
        )

    return run
