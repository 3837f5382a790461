from importlib.metadata import version

from tests.helpers.published import cvlnm


def test_the_command_prints_the_installed_version():
    assert cvlnm("--version") == f"cvlnm {version('cvlnm')}\n"
