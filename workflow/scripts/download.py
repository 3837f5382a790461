"""Fetch one archive, check its SHA-256 and unpack it. The archive is no output, and is kept."""

from cvlnm.data.archives import fetch, unpack
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import file_digest
from cvlnm.store.checksums import archive_of, first_checksum, record_first_checksum
from cvlnm.store.job import Job, logger, run_step


def main(job: Job) -> None:
    name, content = job.step.choices["row"], job.step.choices["content"]
    row = job.settings.downloads[name]
    archive = archive_of(job.settings, row)
    logger.info("%s %s", "Using" if archive.exists() else f"Downloading {row.url} to", archive)
    fetch(row.url, archive)
    expected = first_checksum(job.settings, row) if content == row.url else content
    found = file_digest(archive)
    if expected not in (None, found):
        origin, to_accept = (
            (f"downloads.{name}.sha256", "change that setting")
            if row.sha256
            else ("its first use", "run again, which redoes the steps that read it")
        )
        raise CvlnmError(
            f"{archive} has the SHA-256 {found}, but {expected} was expected from {origin}. "
            f"The file is kept. Delete it to download it again. To accept it, {to_accept}."
        )
    unpack(archive, row.members, job.output.data)
    if expected is None:  # Only now, so that an error page is not taken for the archive.
        record_first_checksum(job.settings, row, found)
    logger.info("%s has the SHA-256 %s.", archive, found)


run_step(main, snakemake, verified=False)
