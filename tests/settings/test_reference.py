from pathlib import Path

from cvlnm.settings.reference import reference


def test_the_committed_reference_matches_the_code():
    page = Path(__file__).parents[2] / "config" / "README.md"
    assert page.read_text() == reference(), "run python -m cvlnm.settings.reference > " + str(page)
