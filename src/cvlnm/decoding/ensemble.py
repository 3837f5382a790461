"""Several models as one, by the mean of their word probabilities at each step."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import BaseModel, PositiveInt
from torch import Tensor, nn

from cvlnm.errors import CvlnmError
from cvlnm.files.folders import COPY_AGAIN, check_self_contained
from cvlnm.files.records import read_description
from cvlnm.files.text import write_json
from cvlnm.models.caption_memory import CaptionMemory
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.decoder import Decoder, Images, State, Trace
from cvlnm.models.rows import Rows
from cvlnm.settings.stored import CAPTION_MEMORY

FORMAT = 1


@dataclass
class JointState(State):
    members: list[State]

    def select(self, index: Tensor | slice) -> Self:
        return replace(self, rows=self.rows[index], members=[s.select(index) for s in self.members])


class JointDecoder(Decoder):
    """Averages several decoders. Its context lists theirs, and its hidden vector is the logits."""

    def __init__(self, members: Sequence[Any]) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(members)

    def start(self, context: list[Any], rows: Rows) -> JointState:
        starts = [
            member.start(own, rows) for member, own in zip(self.members, context, strict=True)
        ]
        return JointState(rows, starts)

    def embed(self, words: Tensor) -> Tensor:
        return words

    def step(
        self, context: list[Any], state: JointState, embedded: Tensor
    ) -> tuple[JointState, Tensor, Trace]:
        states, votes = [], []
        for member, own, before in zip(self.members, context, state.members, strict=True):
            seated = replace(before, rows=state.rows)
            after, hidden, _ = member.step(own, seated, member.embed(embedded))
            states.append(after)
            votes.append(member.readout(hidden).log_softmax(1))
        mean = torch.stack(votes).logsumexp(0) - math.log(len(votes))
        return JointState(state.rows, states), mean, {}

    def readout(self, hidden: Tensor) -> Tensor:
        return hidden


class Ensemble(nn.Module):
    """Joins models that share a vocabulary and features. All of them revise one joint draft."""

    caption_memory: CaptionMemory | None = None

    def __init__(self, members: Sequence[CaptionModel]) -> None:
        super().__init__()
        self._members: Any = nn.ModuleList(members)
        first = members[0]
        self.vocabulary, self.max_words = first.vocabulary, first.max_words
        self.extractor, self.check_features = first.extractor, first.check_features
        self.idf, self.settings = first.idf, first.settings
        self.drafter = JointDecoder([member.drafter for member in members])
        self.deliberator = (
            JointDecoder([member.deliberator for member in members]) if first.deliberator else None
        )
        kept = [member.xe_model for member in members if member.xe_model]
        self.xe_model: Ensemble | None = Ensemble(kept) if kept else None

    def prepare_drafting(self, images: Images) -> list[Any]:
        return [member.prepare_drafting(images) for member in self._members]

    def prepare_deliberation(self, images: Images, drafting: Any, draft: Tensor) -> list[Any]:
        return [
            member.prepare_deliberation(images, own, draft)
            for member, own in zip(self._members, drafting, strict=True)
        ]


type AnyModel = CaptionModel | Ensemble


class Listing(BaseModel):
    members: PositiveInt


def save_ensemble(folder: Path, members: Sequence[Path]) -> None:
    """Copy the members' model folders into one."""
    for number, member in enumerate(members):
        shutil.copytree(member, folder / f"member-{number}", ignore=shutil.ignore_patterns(".*"))
    write_json(folder / "ensemble.json", {"format": FORMAT, "members": len(members)})


def load_model(folder: Path, allow_code: bool = False) -> AnyModel:
    check_self_contained(folder)
    is_ensemble = (folder / "ensemble.json").exists() or (folder / "member-0").exists()
    model = (_load_ensemble if is_ensemble else CaptionModel.load)(folder, allow_code)
    if not model.caption_memory and (folder / CAPTION_MEMORY).exists():
        model.caption_memory = CaptionMemory.load(folder / CAPTION_MEMORY)
    return model


def _load_ensemble(folder: Path, allow_code: bool) -> AnyModel:
    listing = folder / "ensemble.json"
    count = read_description(listing, Listing, FORMAT).members
    if count != (present := len(list(folder.glob("member-*/")))):
        raise CvlnmError(f"{listing} lists {count} members, and {present} are there. {COPY_AGAIN}")
    members = [CaptionModel.load(folder / f"member-{n}", allow_code) for n in range(count)]
    for number, member in enumerate(members):
        if not _can_join(member, members[0]):
            raise CvlnmError(
                f"{folder / f'member-{number}'} does not fit member-0: their vocabulary.json or "
                f"model.json disagree on the words, features or passes. {COPY_AGAIN}"
            )
    return Ensemble(members).eval()


def _can_join(member: CaptionModel, first: CaptionModel) -> bool:
    return (
        member.vocabulary.record() == first.vocabulary.record()
        and (member.extractor, member.feature_width) == (first.extractor, first.feature_width)
        and bool(member.deliberator or not first.deliberator)
    )
