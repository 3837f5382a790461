"""Write the model's captions of the blank photos, the most doubtful first, and then the user's."""

from cvlnm.data.photos import load_photos
from cvlnm.files.edits import note_unedited
from cvlnm.files.text import read_json
from cvlnm.reporting.caption_tables import Row, write_table
from cvlnm.store.job import Job, logger, run_publishing


def main(job: Job) -> None:
    entries = sorted(read_json(job.input.captions), key=lambda entry: entry["confidence"])
    written = [Row(x["image_id"], x["caption"], x["confidence"]) for x in entries]
    given = [
        Row(x.file, text, None) for x in load_photos(job.input.photos) for text in x.references
    ]
    write_table(job.output.table, written + given)
    note_unedited(job.output.table)
    logger.info("%s has %d new captions.", job.output.table, len(written))


run_publishing(main, snakemake)
