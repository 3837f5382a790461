"""Counts the raters' answers, as the study's paper does."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Annotated, Literal
from unicodedata import normalize

from pydantic import BaseModel, BeforeValidator

from cvlnm.errors import CvlnmError
from cvlnm.files.records import read_record
from cvlnm.reporting.study import FORMAT, Paper, Study
from cvlnm.reporting.study_page import read_key

type _Winner = str | None  # a system, or a tie

_Choice = Annotated[Literal["a", "b", "tie"], BeforeValidator(lambda x: str(x).strip().lower())]


class _Answers(BaseModel):
    format: int
    study: str
    rater: str
    answers: list[dict[str, _Choice]]
    """Each pair that was shown has a choice under each criterion."""


@dataclass(frozen=True)
class Result:
    """A result holds shares of the votes, or of the images where the majority decides."""

    a: str
    b: str
    criterion: str
    a_better: float
    b_better: float
    tie: float
    identical: float
    """This part of `tie` comes from identical captions."""


@dataclass(frozen=True)
class Tally:
    paper: Paper
    raters: int
    images: int
    votes_to_win: int | None
    results: list[Result]


def tally_answers(key: Path, files: Sequence[Path]) -> Tally:
    study = read_key(key)
    # A pattern such as *.json brings the key along.
    raters = _read_raters([file for file in files if file.resolve() != key.resolve()], study, key)
    votes_to_win = len(raters) // 2 + 1 if study.protocol.by_majority else None
    results = [
        _result(study, raters, rivals, criterion, votes_to_win)
        for rivals in combinations(study.systems, 2)
        for criterion in study.protocol.criteria
    ]
    images = len({pair.image for pair in study.pairs})
    return Tally(study.paper, len(raters), images, votes_to_win, results)


def _result(
    study: Study,
    raters: Sequence[_Answers],
    rivals: tuple[str, str],
    criterion: str,
    votes_to_win: int | None,
) -> Result:
    wins: Counter[_Winner] = Counter()
    for place, pair in enumerate(study.shown):
        if {*pair.systems} == {*rivals}:
            winners = {"a": pair.systems[0], "b": pair.systems[1], "tie": None}
            votes = Counter(winners[rater.answers[place][criterion]] for rater in raters)
            if votes_to_win is None:
                wins.update(votes)
            else:
                wins.update(system for system in rivals if votes[system] >= votes_to_win)
    pairs = [pair for pair in study.pairs if {*pair.systems} == {*rivals}]
    total = len(pairs) * (len(raters) if votes_to_win is None else 1)
    of_a, of_b = (wins[system] for system in rivals)
    identical = sum(pair.is_identical for pair in pairs) / len(pairs)
    ties = total - of_a - of_b
    return Result(*rivals, criterion, of_a / total, of_b / total, ties / total, identical)


def _read_raters(files: Sequence[Path], study: Study, key: Path) -> list[_Answers]:
    if not files:
        raise CvlnmError(f"There are no answers to count. Give the raters' files after {key}.")
    raters = []
    seen: dict[str, Path] = {}
    for file in files:
        rater = read_record(file, _Answers, "Give the file as the study's page saved it.", FORMAT)
        if rater.study != study.id:
            raise CvlnmError(
                f"{file} answers the study {rater.study}, and {key} is the key of {study.id}. "
                "Leave it out, or give its own key, unedited."
            )
        _check_complete(file, rater, study)
        name = " ".join(normalize("NFKC", rater.rater).casefold().split())
        if name in seen:
            raise CvlnmError(
                f"{seen[name]} and {file} are both by {rater.rater!r}. Keep the later one, or "
                'change "rater" in one if they are two people.'
            )
        seen[name] = file
        raters.append(rater)
    return raters


def _check_complete(file: Path, rater: _Answers, study: Study) -> None:
    if len(rater.answers) != len(study.shown):
        raise CvlnmError(
            f"{file} lists {len(rater.answers)} pairs, and the page has {len(study.shown)}. "
            "Have the rater save it again."
        )
    for number, choices in enumerate(rater.answers, start=1):
        for criterion in study.protocol.criteria:
            if criterion not in choices:
                raise CvlnmError(
                    f"{file} has no answer on {criterion} for pair {number}. "
                    "Have the rater finish and save again, or leave the file out."
                )
