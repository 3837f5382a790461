"""The workflow can be read as any other, and needs only Snakemake's public interface."""

import re
import subprocess
from pathlib import Path

from cvlnm.plan.stages import STAGES

ROOT = Path(__file__).parents[2]
RULE_FILES = [ROOT / "Snakefile", *ROOT.glob("workflow/rules/*.smk")]
SCRIPTS, LIBRARY = [*ROOT.glob("workflow/scripts/*.py")], [*ROOT.glob("src/cvlnm/**/*.py")]
RULES = {
    name: body
    for file in RULE_FILES
    for name, body in re.findall(r"^rule (\w+):\n((?:    .*\n)+)", file.read_text(), re.M)
}


def code_of(file):
    """Return the text without comments and strings, but with what f-strings have in braces."""

    def fields(found):
        return " ".join(re.findall(r"\{(.*?)\}", found[0])) if found[0].startswith("f") else ""

    return re.sub(r'""".*?"""|f?"[^"\n]*"|#[^\n]*', fields, file.read_text(), flags=re.S)


def test_snakemake_finds_nothing_to_lint(tmp_path):
    subprocess.run(["snakemake", "-s", ROOT / "Snakefile", "--lint"], cwd=tmp_path, check=True)


def test_every_rule_has_a_docstring_and_a_script_of_its_name():
    assert [name for name, body in RULES.items() if not body.startswith('    """')] == []
    working = {name: body for name, body in RULES.items() if re.search("output:|script:", body)}
    assert [name for name, body in working.items() if f'scripts/{name}.py"' not in body] == []
    assert {script.stem for script in SCRIPTS} == {*working, "download"}
    for stage in STAGES.values():
        assert all(f'"<store>/{stage.name}/{{key}}/' in working[rule] for rule in stage.rules)


def test_the_library_is_never_handed_the_workflow():
    """The rules may read its attributes, and nothing else may even name it."""
    for file in RULE_FILES:
        assert not re.findall(r".*\bworkflow\b(?!\.\w).*", code_of(file)), file
    for file in (*SCRIPTS, *LIBRARY):
        assert not re.findall(r".*(?<![\w/])workflow\b.*", code_of(file)), file


def test_no_private_name_of_snakemake_is_used_and_none_is_replaced():
    for file in RULE_FILES:
        found = re.findall(r".*(?:[.\"']_\w|\b_\w+ import|import .*\b_\w).*", file.read_text())
        found += re.findall(r"^\s*(?:workflow|sys)\.[\w.]+ *[|+]?=.*", code_of(file), re.M)
        assert not found, file
    for file in (*SCRIPTS, *LIBRARY):
        assert not re.findall(r"\b(?:snakemake|plugin)[\w.]*\._\w+", code_of(file)), file
