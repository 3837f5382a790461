"""An own class that spans several files."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cvlnm.data.vocabulary import Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json, write_json
from cvlnm.models.caption_model import CaptionModel
from cvlnm.runtime.import_paths import file_of, own_files
from cvlnm.settings.model import ModelSettings
from tests.helpers.toys import WIDTH, WORDS

EXAMPLE = (Path(__file__).parents[2] / "docs/examples/my_drafter.py").read_text()
FILES = {
    "ideas.py": f"""{EXAMPLE}
import json, layers.attention
class Mine(AttendAndTell):
    def version(self):
        from late import NAME
        return layers.attention.VERSION, NAME
""",
    "layers/attention.py": "from .norms import VERSION",
    "layers/norms/__init__.py": "from . import scale\nVERSION = scale.VERSION",
    "layers/norms/scale.py": "import ideas\nVERSION = 1",
    "layers/unused.py": "raise SystemExit",
    "late.py": "NAME = 'late'",
    "json.py": "raise SystemExit",
}
HELPERS = ["late.py", "layers/attention.py", "layers/norms/__init__.py", "layers/norms/scale.py"]


def write(files, folder=Path()):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    write(FILES, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(sys, "path", sys.path.copy())


def saved(folder, drafter="ideas:Mine"):
    settings = ModelSettings(drafter=drafter, options={"width": 4}, deliberate=False)
    CaptionModel(settings, Vocabulary(WORDS), [], WIDTH, 5, {}, file_of(drafter)).save(folder)
    return folder


def drafter_of(folder):
    return CaptionModel.load(folder, allow_code=True).drafter


def test_the_imported_files_are_found():
    assert own_files("ideas:Mine") == {name: Path(name) for name in HELPERS}
    assert own_files("absent:Mine") == {}


def test_finding_them_runs_nothing_and_needs_no_torch(tmp_path):
    files = {"kit/__init__.py": "raise SystemExit(1)", "kit/a.py": "import torch\nfrom . import b"}
    write(files | {"kit/b.py": "import other", "other.py": ""}, tmp_path / "site")
    code = (
        f"import sys; sys.path.append({str(tmp_path / 'site')!r})\n"
        "from cvlnm.runtime.import_paths import own_files\n"
        "print(*own_files('kit.a:Mine'), 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-P", "-c", code], text=True)
    assert output.split() == ["kit/__init__.py", "kit/b.py", "False"]


def test_each_model_keeps_its_own_version_of_a_helper(tmp_path):
    first = saved(tmp_path / "first").rename(tmp_path / "moved")
    write({"layers/norms/scale.py": "VERSION = 2"})
    second = saved(tmp_path / "second")
    write({"layers/norms/scale.py": "VERSION = 3", "late.py": "raise SystemExit"})
    Path("ideas.py").unlink()
    drafters = [drafter_of(first), drafter_of(second)]
    assert [drafter.version() for drafter in drafters] == [(1, "late"), (2, "late")]


def test_a_loaded_model_saves_its_own_files_again(tmp_path):
    model = CaptionModel.load(saved(tmp_path / "xe"), allow_code=True)
    write({"layers/norms/scale.py": "VERSION = 2"})
    model.save(tmp_path / "scst")
    assert drafter_of(tmp_path / "scst").version() == (1, "late")


@pytest.mark.parametrize("main", ["kit/drafter.py", "kit/drafter/__init__.py"])
def test_an_installed_package_travels_with_the_model(tmp_path, main):
    source = f"{EXAMPLE}\nfrom kit.sizes import SIZE\nAttendAndTell.size = SIZE"
    files = {"kit/__init__.py": "from .drafter import *", "kit/sizes.py": "SIZE = 7", main: source}
    write(files, tmp_path / "site")
    sys.path.append(str(tmp_path / "site"))
    folder = saved(tmp_path / "model", "kit.drafter:AttendAndTell")
    shutil.rmtree(tmp_path / "site")
    assert drafter_of(folder).size == 7


@pytest.mark.parametrize("file", ["own_code.py", "own_files/layers/attention.py"])
def test_a_lost_or_damaged_file_is_named_and_not_replaced_by_the_original(tmp_path, file):
    folder = saved(tmp_path / "model")
    (folder / file).write_text("def (")
    with pytest.raises(CvlnmError, match=f"{file} cannot be used.*Copy"):
        drafter_of(folder)
    (folder / file).unlink()
    with pytest.raises(CvlnmError, match=f"{file}: No such file.*Copy"):
        drafter_of(folder)


def test_a_listed_file_lies_in_the_folder(tmp_path):
    file = saved(tmp_path / "model") / "model.json"
    write_json(file, read_json(file) | {"own_files": ["ideas.py", "../../outside/late.py"]})
    with pytest.raises(CvlnmError, match=r"model\.json, own_files\.1"):
        drafter_of(file.parent)


def test_a_folder_that_lists_no_files_imports_from_the_working_folder(tmp_path):
    file = saved(tmp_path / "model") / "model.json"
    write_json(file, {key: x for key, x in read_json(file).items() if key != "own_files"})
    shutil.rmtree(file.with_name("own_files"))
    write({"layers/norms/scale.py": "VERSION = 2"})
    assert drafter_of(file.parent).version() == (2, "late")
