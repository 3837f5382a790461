"""Hands a planned step to its job as JSON, so that a config edited meanwhile changes nothing."""

from functools import cache
from pathlib import Path

from cvlnm.files.text import read_json, write_json
from cvlnm.settings import Settings
from cvlnm.store.sources import REMEMBERED, Source
from cvlnm.store.step import Step

PLAIN_FIELDS = ("name", "choices", "version", "length", "code", "edit", "redone_at", "is_shared")


def write_step(folder: Path, step: Step) -> None:
    """Write `<key>.json` for the step and for every step that it needs, unless they are there."""
    if (file := folder / f"{step.key}.json").exists():
        return
    for earlier in (*step.upstream.values(), *step.downloads):
        write_step(folder, earlier)
    for source in step.sources.values():  # Many steps share one long list of photos.
        if source.names and not (names := _names_file(source.digest)).exists():
            write_json(names, source.names, indent=None)
    content = {name: getattr(step, name) for name in PLAIN_FIELDS} | {
        "settings": step.settings.as_given(),
        "upstream": {name: earlier.key for name, earlier in step.upstream.items()},
        "sources": {
            name: [str(x.path), x.digest, [maker.key for maker in x.made_by], bool(x.names)]
            for name, x in step.sources.items()
        },
    }
    write_json(file, content)


def _names_file(digest: str) -> Path:
    return REMEMBERED / f"{digest}.names"


@cache
def read_step(file: Path) -> Step:
    def step_of(key: str) -> Step:
        return read_step(file.with_stem(key))

    def source_of(path: str, digest: str, makers: list[str], has_names: bool) -> Source:
        names = read_json(_names_file(digest), limit=None) if has_names else ()
        return Source(Path(path), digest, made_by=tuple(map(step_of, makers)), names=names)

    content = read_json(file)
    return Step(
        **{name: content[name] for name in PLAIN_FIELDS},
        settings=Settings.model_validate(content["settings"]),
        upstream={name: step_of(key) for name, key in content["upstream"].items()},
        sources={name: source_of(*fields) for name, fields in content["sources"].items()},
    )
