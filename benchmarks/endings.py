"""Makes untrained models write captions of real length, which they would otherwise never end.

A sample ends where the reference in its seat does. Greedy captions and beams end with the first.
"""

from typing import Any

import torch
from torch import Tensor

from benchmarks.standard import CAPTIONS, MAX_WORDS, end_positions
from cvlnm.data.vocabulary import END
from cvlnm.models.batches import Batch
from cvlnm.models.decoder import Decoder
from cvlnm.models.rows import Rows

DECISIVE_LOGIT = 50.0


class Endings:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._positions: dict[int, Tensor] = {}

    def follow(self, batch: Batch) -> None:
        """Take the batch's end positions, in place, since a CUDA graph reads fixed memory."""
        empty = torch.full((len(batch.photos), CAPTIONS), MAX_WORDS, device=self._device)
        self._ends = self._positions.setdefault(len(batch.photos), empty)
        self._ends.copy_(end_positions(batch))

    def impose(self, logits: Tensor, image: Tensor, seat: Tensor | int, position: int) -> Tensor:
        due = self._ends[image, seat] == position
        logits.detach()[:, END] = torch.where(due, DECISIVE_LOGIT, -DECISIVE_LOGIT)
        return logits

    def bind(self, decoder: Decoder) -> None:
        """Make a decoder of the package end its captions at the scripted positions."""
        start, step, readout = decoder.start, decoder.step, decoder.readout
        seen: list[Rows] = []

        def starting(context: Any, rows: Rows) -> Any:
            seen.clear()
            return start(context, rows)

        def stepping(context: Any, state: Any, embedded: Tensor) -> Any:
            seen.append(state.rows)
            return step(context, state, embedded)

        def reading(hidden: Tensor) -> Tensor:
            if not seen or len(hidden) > len(seen[-1]):  # Teacher forcing reads out all at once.
                return readout(hidden)
            rows = seen[-1]
            seat = rows.places % rows.seats if decoder.training else 0
            return self.impose(readout(hidden), rows.image, seat, len(seen) - 1)

        vars(decoder).update(start=starting, step=stepping, readout=reading)

    def bind_plain(self, decoders: Any, sampling: bool) -> None:
        """Make the transcription's decoder class end its captions at the scripted positions."""
        predict = decoders.predict

        def predicting(decoder: Any, hidden: Tensor) -> Tensor:
            if decoder.training and not sampling:
                return predict(decoder, hidden)
            decoder.position = getattr(decoder, "position", -1) + 1
            row = torch.arange(len(decoder.h), device=self._device)
            seats = len(row) // len(self._ends)
            seat = row % seats if decoder.training else 0
            return self.impose(predict(decoder, hidden), row // seats, seat, decoder.position)

        decoders.predict = predicting
