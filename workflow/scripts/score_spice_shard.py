"""Parse one share of the captions and their references into scene graphs, and match those."""

from cvlnm.data.photos import load_photos
from cvlnm.evaluation.caption_files import FINAL, read_passes
from cvlnm.evaluation.corpus import References, make_corpus
from cvlnm.evaluation.metric_inputs import tokenizer_for
from cvlnm.evaluation.spice_shards import score_share
from cvlnm.files.text import write_json
from cvlnm.store.job import Job, run_shard


def main(job: Job) -> None:
    passes, photos = read_passes(job.input.captions), load_photos(job.input.photos)
    references: References = {str(photo.id): photo.references for photo in photos}
    tokenizer = tokenizer_for(job.settings, photos, passes[FINAL].values())
    corpora = [make_corpus(captions, references, tokenizer) for captions in passes.values()]
    shard, shards = int(job.wildcards.shard), int(job.wildcards.shards)
    share = score_share(corpora, job.sources["corenlp"], shard, shards)
    write_json(job.output.shard, share, indent=None)


run_shard(main, snakemake)
