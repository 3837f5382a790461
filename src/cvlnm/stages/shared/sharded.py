"""A stage whose slow part several jobs may share. Its own job then joins what they wrote."""

from abc import abstractmethod
from typing import Any

from cvlnm.files.text import read_json, write_json
from cvlnm.stages.shared.stage import Stage
from cvlnm.store.job import Job
from cvlnm.store.step import Step

SHARD = "shard-{shard}-of-{shards}"


class Sharded(Stage):
    """The number of shards is in no key, so the result must not depend on it."""

    shard_rule: str
    shard_threads = 1

    @abstractmethod
    def shard_count(self, step: Step) -> int:
        """With 1, the stage's own job does everything."""

    @abstractmethod
    def compute_shard(self, job: Job, shard: int, shards: int) -> Any:
        """One share of the work, as JSON. The job has the inputs of the stage."""

    def shard_inputs(self, step: Step) -> dict[str, Any]:
        return super().inputs(step)

    def inputs(self, step: Step) -> dict[str, Any]:
        """A finished step keeps the shards that it has, whatever their number is set to now."""
        count = self.shard_count(step)
        if step.is_finished and all(step.file(name).exists() for name in self.outputs):
            count = len(list(step.folder.glob("shard-*.json")))
        names = [SHARD.format(shard=n, shards=count) for n in range(count) if count > 1]
        return self.shard_inputs(step) | {"shards": [step.folder / f"{x}.json" for x in names]}

    def run_shard(self, job: Job) -> None:
        with self.reading_sources(job.step):
            share = self.compute_shard(job, int(job.wildcards.shard), int(job.wildcards.shards))
        write_json(job.output.shard, share, indent=None)

    def collect_shards(self, job: Job) -> list[Any]:
        """In their order. Any that an earlier try with another number has left are deleted."""
        for leftover in set(job.step.folder.glob("shard-*.json")) - set(job.input.shards):
            leftover.unlink()
        return [read_json(shard, limit=None) for shard in job.input.shards]
