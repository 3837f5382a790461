"""Tag whole captions with stanza or spaCy, read their tags from CoNLL-U, or join the shards."""

from cvlnm.data.photos import all_captions, in_slice, load_photos
from cvlnm.files.text import write_json
from cvlnm.language.tagging import tag_captions, with_model
from cvlnm.store.job import Job, logger, run_step
from cvlnm.store.shards import collect_shards

UNTAGGED = "XX"


def main(job: Job) -> None:
    photos = load_photos(job.input.photos)
    captions = all_captions(in_slice(photos, job.step.slice))
    tagger = with_model(job.settings.tags, job.sources.get("model"))
    if shards := collect_shards(job.step.folder, job.input.shards):
        known = {tuple(caption): tags for shard in shards for caption, tags in shard}
    else:
        tagged = tag_captions(captions, tagger, job.sources.get("conllu"))
        known = dict(zip(map(tuple, captions), tagged, strict=True))
    # A preflight trains on none of the captions outside its slice.
    tags = [known.get(tuple(x), [UNTAGGED] * len(x)) for x in all_captions(photos)]
    write_json(job.output.tags, tags, indent=None)
    logger.info("Tagged %d captions with %s.", len(captions), tagger.tagger)


run_step(main, snakemake)
