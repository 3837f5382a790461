"""The grammar of the demo's captions.

Openings differ in length, so a word's position says little about its part of speech. Most later
choices are between words of one class, so the words before it say a lot: a controller has
something to learn. Nothing depends on where a shape is, which region features do not record.
"""

from random import Random

from cvlnm.data.demo.scenes import KINDS, Group, Scene

NUMBERS = {1: "a", 2: "two", 3: "three"}
NEARNESS = ("near", "beside")
WORDS_BY_TAG = {
    "DT": "a an the this",
    "EX": "there",
    "CD": "two three",
    "IN": "near beside on of than",
    "VBZ": "is sits lies shows",
    "VBP": "are",
    "JJR": "larger smaller",
    "NN": " ".join(["image picture background", *KINDS]),
    "NNS": " ".join(f"{kind}s" for kind in KINDS),
}
TAGS = {word: tag for tag, words in WORDS_BY_TAG.items() for word in words.split()}


def describe(scene: Scene, count: int, random: Random) -> list[str]:
    """Return `count` different true captions of the scene, in lower case without punctuation."""
    forms = {_fragment: 3, _sentence: 3, _existence: 2, _picture: 3, _sizes: 1}
    captions: list[str] = []
    while len(captions) < count:
        [form] = random.choices(list(forms), list(forms.values()))
        groups = random.sample(scene.groups, len(scene.groups))
        caption = form(groups, scene.shade, random)
        if caption not in captions:
            captions.append(caption)
    return captions


def tagged(caption: str) -> list[tuple[str, str]]:
    """Pair each word with its Penn tag. A word that `TAGS` lacks is an adjective."""
    return [(word, TAGS.get(word, "JJ")) for word in caption.split()]


def _fragment(groups: list[Group], shade: str, random: Random) -> str:
    return " ".join(_subject_and_place(groups, shade, random))


def _sentence(groups: list[Group], shade: str, random: Random) -> str:
    subject, place = _subject_and_place(groups, shade, random)
    verb = random.choice(("sits", "lies")) if groups[0].number == 1 else "are"
    return f"{subject} {verb} {place}"


def _existence(groups: list[Group], shade: str, random: Random) -> str:
    return f"there {_be(groups[0])} {_fragment(groups, shade, random)}"


def _picture(groups: list[Group], shade: str, random: Random) -> str:
    opening = random.choice(("an image of", "this picture shows", "this is an image of"))
    if len(groups) == 1:
        return f"{opening} {_indefinite(groups[0], sized=True)}"
    return f"{opening} {_fragment(groups, shade, random)}"


def _sizes(groups: list[Group], shade: str, random: Random) -> str:
    subject, other = groups[0], groups[-1]
    opening = f"the {_name(subject)} {_be(subject)}"
    if subject.size == other.size:
        return f"{opening} {subject.size}"
    comparison = "larger" if subject.size == "large" else "smaller"
    return f"{opening} {comparison} than the {_name(other)}"


def _subject_and_place(groups: list[Group], shade: str, random: Random) -> tuple[str, str]:
    sized = random.random() < 0.35
    subject, *others = (_indefinite(group, sized) for group in groups)
    if others:
        return subject, f"{random.choice(NEARNESS)} {others[0]}"
    return subject, f"on a {shade} background"


def _indefinite(group: Group, sized: bool) -> str:
    name = f"{group.size} {_name(group)}" if sized else _name(group)
    return f"{NUMBERS[group.number]} {name}"


def _name(group: Group) -> str:
    return f"{group.colour} {group.kind}{'s' if group.number > 1 else ''}"


def _be(group: Group) -> str:
    return "is" if group.number == 1 else "are"
