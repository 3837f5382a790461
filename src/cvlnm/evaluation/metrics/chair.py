"""CHAIRs and CHAIRi: how often captions name objects that are not there (Rohrbach et al. 2018)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import Corpus
from cvlnm.evaluation.measures import Metric, Outcomes, mean, ratio
from cvlnm.evaluation.object_names import ObjectNames
from cvlnm.files.records import read_record

_NO_MENTIONS = (
    "No caption names an object of the synonym table, so there is no share of mentions. "
    "Check that the table suits the captions."
)


class _Image(BaseModel):
    id: int | str


class _Category(BaseModel):
    id: int | str
    name: str


class _Instance(BaseModel):
    image_id: int | str
    category_id: int | str


class _Instances(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Instance]


def measure_chair(
    corpora: Iterable[Corpus], instances: Sequence[Path], synonyms: Path
) -> Iterator[Outcomes]:
    """`instances` are COCO's annotation files, which together must list every image."""
    names = ObjectNames.read(synonyms)
    labels: dict[str, set[str]] = {}
    for path in instances:
        for image, classes in _read_labels(path, names, synonyms).items():
            labels.setdefault(image, set()).update(classes)
    for corpus in corpora:
        if absent := [entry.image for entry in corpus if str(entry.image) not in labels]:
            raise CvlnmError(
                f"{len(absent)} of the {len(corpus)} images are not in "
                f"{' or '.join(map(str, instances))}, the first being {absent[0]!r}. "
                "Give the instance annotations of the same images."
            )
        yield _measure(corpus, labels, names)


def _measure(corpus: Corpus, labels: Mapping[str, set[str]], names: ObjectNames) -> Outcomes:
    counts = []
    for entry in corpus:
        true = labels[str(entry.image)].union(*map(names.mentioned, entry.raw_references))
        mentions = names.mentioned(entry.raw_caption)
        counts.append((sum(mention not in true for mention in mentions), len(mentions)))
    return {
        "CHAIRs": mean([untrue > 0 for untrue, _ in counts]),
        "CHAIRi": ratio(counts) if any(mentions for _, mentions in counts) else _NO_MENTIONS,
    }


def _read_labels(path: Path, names: ObjectNames, synonyms: Path) -> dict[str, set[str]]:
    content = read_record(path, _Instances, "Give a file such as COCO's instances_val2014.json.")
    classes = {}
    for category in content.categories:
        name = " ".join(category.name.lower().split())
        if name not in names.classes:
            raise CvlnmError(
                f'{synonyms} lacks "{name}", a category of {path}. '
                "Give each category a line of comma-separated names."
            )
        classes[str(category.id)] = names.classes[name]
    labels: dict[str, set[str]] = {str(image.id): set() for image in content.images}
    for number, instance in enumerate(content.annotations):
        if (label := classes.get(str(instance.category_id))) is None:
            raise CvlnmError(
                f"{path}, annotations.{number}: there is no category {instance.category_id}. "
                "Add it to `categories`."
            )
        labels.setdefault(str(instance.image_id), set()).add(label)
    return labels


_NEEDS = {"instances": "COCO's instance annotations", "synonyms": "CHAIR's synonym table"}
METRIC = Metric(
    {"CHAIRs": "CHAIRs", "CHAIRi": "CHAIRi"},
    measure_chair,
    needs=_NEEDS,
    streams=True,
    english_only=True,
)
