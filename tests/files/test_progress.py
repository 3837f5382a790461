import os
import re
import subprocess
import sys

import pytest

from cvlnm.files import progress as module
from cvlnm.files.progress import progress

LIBRARY_BARS = """
from pathlib import Path
from cvlnm.runtime.process import performing
{before}
with performing(Path("log.txt"), 1):
    import huggingface_hub.utils, transformers.utils.logging
    for library in (huggingface_hub.utils, transformers.utils.logging):
        list(library.tqdm(range(3)))
"""


def test_a_log_gets_whole_lines(capsys, monkeypatch):
    monkeypatch.setattr(module, "LINE_SECONDS", 0)
    with progress(None, "Outer", 1):
        assert list(progress("abc", "Tagging")) == ["a", "b", "c"]
    *lines, end = capsys.readouterr().err.split("\n")
    assert not end
    assert all(re.fullmatch(r"\w+: \d/\d \[[ -~]*\]", line) for line in lines)
    assert lines[-2].startswith("Tagging: 3/3 ")


def test_short_work_leaves_no_line(capsys):
    list(progress("abc", "Tagging"))
    assert capsys.readouterr().err == ""


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    list(progress("abc", "Tagging"))
    assert "\rTagging: 100%|" in capsys.readouterr().err


@pytest.mark.parametrize("before", ["", "import transformers"])
def test_a_jobs_log_gets_no_bars_from_libraries(before, tmp_path):
    command = [sys.executable, "-c", LIBRARY_BARS.format(before=before)]
    clean = {name: x for name, x in os.environ.items() if name != "HF_HUB_DISABLE_PROGRESS_BARS"}
    done = subprocess.run(command, cwd=tmp_path, env=clean, capture_output=True, check=True)
    assert b"3/3" not in done.stderr
