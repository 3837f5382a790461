"""What a scene is, and how one is chosen and drawn."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from PIL import Image, ImageDraw

IMAGE_SIDE = 96
GAP = 3
OVERSAMPLING = 4  # Pillow draws hard edges, and shrinking smooths them.

# Taggers read "red box", "red star" and "green cross" as compound nouns, but not these.
KINDS = ("circle", "square", "triangle", "ring")
COLOURS = {
    "red": (225, 35, 35),
    "green": (30, 170, 55),
    "blue": (40, 85, 240),
    "yellow": (240, 205, 10),
    "purple": (150, 45, 190),
    "pink": (255, 125, 185),
}
SIDES = {"small": (18, 22), "large": (32, 38)}
GREYS = {"dark": (20, 50), "pale": (220, 245)}
# How many shapes each group has, and how often a scene is made up that way.
GROUPINGS = {(1,): 3, (2,): 2, (3,): 1, (1, 1): 7, (2, 1): 2}


class Group(NamedTuple):
    """Shapes that look alike, which a caption names together."""

    number: int
    size: str
    colour: str
    kind: str


@dataclass(frozen=True)
class Shape:
    group: Group
    x: int
    y: int
    side: int

    def is_clear_of(self, other: "Shape") -> bool:
        across = max(self.x - other.x - other.side, other.x - self.x - self.side)
        down = max(self.y - other.y - other.side, other.y - self.y - self.side)
        return max(across, down) >= GAP


@dataclass(frozen=True)
class Scene:
    groups: list[Group]
    shapes: list[Shape]
    shade: str
    background: tuple[int, ...]


def choose_scene(random: Random) -> Scene:
    [numbers] = random.choices(list(GROUPINGS), list(GROUPINGS.values()))
    # Groups never share a colour or a kind, so any description picks out exactly one.
    colours = random.sample(list(COLOURS), len(numbers))
    kinds = random.sample(KINDS, len(numbers))
    groups = [
        Group(number, random.choice(list(SIDES)), colour, kind)
        for number, colour, kind in zip(numbers, colours, kinds, strict=True)
    ]
    shade = random.choice(list(GREYS))
    grey = random.randint(*GREYS[shade])
    background = tuple(grey + random.randint(-6, 6) for _ in "RGB")
    return Scene(groups, _scatter(groups, random), shade, background)


def draw_scene(scene: Scene) -> Image.Image:
    image = Image.new("RGB", (IMAGE_SIDE, IMAGE_SIDE), scene.background)
    for shape in scene.shapes:
        mask = _silhouette(shape.group.kind, shape.side * OVERSAMPLING).reduce(OVERSAMPLING)
        image.paste(COLOURS[shape.group.colour], (shape.x, shape.y), mask)
    return image


def _scatter(groups: list[Group], random: Random) -> list[Shape]:
    wanted = [group for group in groups for _ in range(group.number)]
    shapes: list[Shape] = []
    while len(shapes) < len(wanted):
        group = wanted[len(shapes)]
        side = random.randint(*SIDES[group.size])
        x, y = (random.randint(GAP, IMAGE_SIDE - GAP - side) for _ in "xy")
        shape = Shape(group, x, y, side)
        # The earlier shapes may have left no room at all, so a collision starts afresh.
        shapes = [*shapes, shape] if all(map(shape.is_clear_of, shapes)) else []
    return shapes


def _silhouette(kind: str, side: int) -> Image.Image:
    mask = Image.new("L", (side, side))
    pen, last = ImageDraw.Draw(mask), side - 1
    match kind:
        case "circle":
            pen.ellipse((0, 0, last, last), fill=255)
        case "square":
            pen.rectangle((0, 0, last, last), fill=255)
        case "triangle":
            pen.polygon([(last / 2, 0), (last, last), (0, last)], fill=255)
        case "ring":
            pen.ellipse((0, 0, last, last), outline=255, width=side // 5)
    return mask
