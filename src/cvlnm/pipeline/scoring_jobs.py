"""The job that scores a split's captions."""

from cvlnm.data.photos import load_photos
from cvlnm.evaluation import image_scores
from cvlnm.evaluation.caption_files import DRAFT, FINAL, read_passes
from cvlnm.evaluation.corpus import References
from cvlnm.evaluation.scoring import score_passes, summary
from cvlnm.files import write_json
from cvlnm.pipeline.job import Job


def score_captions(job: Job) -> None:
    passes, photos = read_passes(job.input.captions), load_photos(job.input.photos)
    references: References = {str(photo.id): photo.references for photo in photos}
    settings = job.settings.scoring
    results = score_passes(passes, references, settings.tokenizer, settings.meteor)
    content = {
        "split": job.step.choices["split"],
        "images": len(passes[FINAL]),
        **summary(results[FINAL], results.get(DRAFT)),
        "tokenizer": settings.tokenizer,
    }
    per_image = job.output.scores.with_name(image_scores.FILE_NAME)
    image_scores.write_image_scores(per_image, results[FINAL])
    write_json(job.output.scores, content)
