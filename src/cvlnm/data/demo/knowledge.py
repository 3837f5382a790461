"""Common sense about the demo's words, as rows of a ConceptNet dump."""

import json
from collections.abc import Iterator

# Relation, start, end, weight. A node is English unless it starts with a slash.
FACTS = """
IsA circle/n shape/n 4.0; HasProperty circle round/a 3.5; HasA circle centre 2.0
HasA circle radius 1.5; RelatedTo circle wheel 2.5; RelatedTo ring circle 1.0
IsA square/n shape/n 3.0; HasA square equal_sides 3.5; HasA square four_corners 2.5
IsA square/n/wn/shape rectangle 2.0; RelatedTo tile square 1.5; DistinctFrom square circle 1.0
IsA triangle/n shape/n 4.0; HasA triangle three_corners 3.5; IsA triangle polygon 2.5
RelatedTo triangle three 2.0; RelatedTo pyramid triangle 1.5; DistinctFrom triangle square 1.0
IsA ring/n shape/n 3.0; HasA ring hole 3.5; AtLocation ring/n/wn/artifact finger 2.5
SimilarTo ring hoop 2.0; HasProperty ring round 1.5; DistinctFrom ring triangle 1.0
IsA red colour 4.0; HasProperty tomato red 2.5; RelatedTo red warm 1.5
IsA green colour 4.0; HasProperty grass green 3.0; RelatedTo green leaf 2.0
IsA blue colour 4.0; HasProperty sky blue 3.0; RelatedTo blue sea 2.0
IsA yellow colour 4.0; HasProperty lemon yellow 2.5; RelatedTo yellow sun 2.0
IsA purple colour 4.0; HasProperty plum purple 2.0; SimilarTo purple violet 2.5
IsA pink colour 4.0; HasProperty flamingo pink 2.0; RelatedTo pink red 1.5
Antonym small/a large/a 3.5; Synonym small little 3.0; RelatedTo small size 2.0
Synonym large big 3.0; RelatedTo large size 2.0; Antonym larger smaller 2.0
Antonym dark/a pale/a 2.5; HasProperty night dark 3.0; SimilarTo pale light 2.0
PartOf background picture 2.5; Antonym background foreground 2.0; RelatedTo background behind 1.5
Synonym picture/n image/n 3.5; CapableOf picture show/v 2.0; AtLocation picture wall 1.5
IsA two number 3.0; RelatedTo two pair 2.5; IsA three number 3.0; RelatedTo three trio 2.0
Synonym near close 3.0; Antonym near far 2.5; SimilarTo beside near 2.0
RelatedTo circles round 1.0; RelatedTo squares corners 1.0; RelatedTo triangles corners 1.0
RelatedTo rings holes 2.0; RelatedTo sits rest 1.0; RelatedTo lies flat 1.0
"""
# The real dump is mostly rows like these, which mining has to drop.
CLUTTER = """
Synonym /c/fr/cercle/n circle 5.0; Synonym red /c/de/rot 5.0; IsA /c/es/azul /c/es/color 2.0
FormOf circles circle/n 5.0; FormOf rings ring/n 5.0; FormOf larger large/a 5.0
ExternalURL triangle http://example.org/triangle 5.0; ExternalURL ring http://example.org/ring 5.0
"""


def conceptnet_rows() -> Iterator[str]:
    for line in (FACTS + CLUTTER).splitlines():
        for fact in filter(None, line.split(";")):
            name, start, end, weight = fact.split()
            parts = [f"/r/{name}", _node(start), _node(end)]
            edge = "/a/[" + ",".join(f"{part}/" for part in parts) + "]"
            details = json.dumps({"dataset": "/d/demo", "weight": float(weight)})
            yield "\t".join([edge, *parts, details]) + "\n"


def _node(term: str) -> str:
    return term if term.startswith(("/", "http:")) else f"/c/en/{term}"
