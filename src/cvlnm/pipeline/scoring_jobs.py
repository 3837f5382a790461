"""The job that scores a split's captions."""

from cvlnm.data.photos import load_photos
from cvlnm.evaluation.coco import score_passes
from cvlnm.files import read_json, write_json
from cvlnm.pipeline.job import Job


def score_captions(job: Job) -> None:
    entries = read_json(job.input.captions)
    references = {photo.id: photo.references for photo in load_photos(job.input.photos)}
    passes = {
        name: {entry["image_id"]: entry[field] for entry in entries}
        for name, field in (("scores", "caption"), ("draft_scores", "draft"))
        if field in entries[0]
    }
    settings = job.settings.scoring
    results = score_passes(passes, references, settings.tokenizer, settings.meteor)
    content = {
        "split": job.step.choices["split"],
        "images": len(entries),
        **{name: result.scores for name, result in results.items()},
        "skipped": results["scores"].skipped,
        "tokenizer": settings.tokenizer,
    }
    write_json(job.output.scores, content)
