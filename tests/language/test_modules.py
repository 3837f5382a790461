import pytest

from cvlnm.language.modules import FUNCTION, MODULES, module_of
from cvlnm.settings.data import ModuleTable


@pytest.mark.parametrize(
    ("module", "tags"),
    [
        ("object", "NN NNS NNP NNPS"),
        ("attribute", "JJ JJR JJS"),
        ("relation", "VB VBG VBZ IN TO RP CD"),
        ("function", "DT CC RB PRP$ . -LRB- INTJ"),
    ],
)
def test_default_table(module, tags):
    assert {MODULES[module_of(tag, ModuleTable())] for tag in tags.split()} == {module}


def test_each_table_has_its_own_answers():
    assert module_of("DT", ModuleTable()) == FUNCTION
    assert MODULES[module_of("DT", ModuleTable(object=("NN*", "DT")))] == "object"


def test_a_tag_listed_twice_goes_to_the_first_module():
    assert MODULES[module_of("CD", ModuleTable(attribute=("CD",)))] == "attribute"
