"""Tag one share of the distinct captions."""

from cvlnm.data.photos import all_captions, in_slice, load_photos
from cvlnm.files.text import write_json
from cvlnm.language.tagging import share_to_tag, tag_captions, with_model
from cvlnm.store.job import Job, run_shard


def main(job: Job) -> None:
    captions = all_captions(in_slice(load_photos(job.input.photos), job.step.slice))
    share = share_to_tag(captions, int(job.wildcards.shard), int(job.wildcards.shards))
    tagger = with_model(job.settings.tags, job.sources.get("model"))
    tags = tag_captions(share, tagger) if share else []
    write_json(job.output.shard, list(zip(share, tags, strict=True)), indent=None)


run_shard(main, snakemake)
