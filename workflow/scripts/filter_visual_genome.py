"""Read Visual Genome or boxes in COCO's format, and keep what the detector may learn from."""

from cvlnm.data.boxes import filter_boxes
from cvlnm.data.coco_boxes import read_coco_boxes
from cvlnm.data.photos import load_photos
from cvlnm.data.visual_genome import FILES, read_aliases, read_visual_genome
from cvlnm.files.text import write_json
from cvlnm.store.job import Job, logger, run_step


def main(job: Job) -> None:
    alias_file = job.sources.get("aliases")
    aliases = read_aliases(alias_file) if alias_file else {}
    coco = job.sources.get("boxes")
    boxes, counts = filter_boxes(
        read_coco_boxes(coco, aliases)
        if coco
        else read_visual_genome([job.sources[file] for file in FILES], aliases),
        job.sources["visual_genome_images"],
        load_photos(job.input.photos),
        job.settings.visual_genome,
    )
    boxes.save(job.output.boxes)
    write_json(job.output.counts, counts)
    logger.info("Visual Genome: %s", counts)


run_step(main, snakemake)
