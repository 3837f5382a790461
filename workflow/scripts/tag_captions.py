"""Tag whole captions with stanza or spaCy, read their tags from CoNLL-U, or join the shards."""

from cvlnm.data.photos import all_captions, load_photos
from cvlnm.files.text import write_json
from cvlnm.language.tagging import tag_captions, with_model
from cvlnm.store.job import Job, logger, run_step
from cvlnm.store.shards import collect_shards


def main(job: Job) -> None:
    captions = all_captions(load_photos(job.input.photos))
    tagger = with_model(job.settings.tags, job.sources.get("model"))
    if shards := collect_shards(job.step.folder, job.input.shards):
        known = {tuple(caption): tags for shard in shards for caption, tags in shard}
        tags: list[list[str]] = [known[tuple(x)] if x else [] for x in captions]
    else:
        tags = tag_captions(captions, tagger, job.sources.get("conllu"))
    write_json(job.output.tags, tags, indent=None)
    logger.info("Tagged %d captions with %s.", len(captions), tagger.tagger)


run_step(main, snakemake)
