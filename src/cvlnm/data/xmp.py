"""Reads and writes a caption in an XMP side file, as IPTC's alt text and description."""

from collections.abc import Iterator
from typing import Any
from xml.dom import XMLNS_NAMESPACE, minidom
from xml.parsers.expat import ExpatError

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
ALT_TEXT = "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/", "Iptc4xmpCore", "AltTextAccessibility"
DESCRIPTION = "http://purl.org/dc/elements/1.1/", "dc", "description"
EMPTY = (
    f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}">'
    '<rdf:Description rdf:about=""/></rdf:RDF></x:xmpmeta>'
).encode()

type Field = tuple[str, str, str]
"""A property's namespace, its usual prefix and its name."""


def text_in(content: bytes, *fields: Field) -> str:
    """Return the text of the first of these fields that has one, or else nothing."""
    document = _parse(content)
    return next((text for field in fields for text in _texts(document, field) if text), "")


def with_caption(content: bytes, caption: str, overwrite: bool) -> bytes:
    """Return the file with the caption in each field that is empty, and all else as it was."""
    document = _parse(content)
    for field in (ALT_TEXT, DESCRIPTION):
        if any(_texts(document, field)) and not overwrite:
            continue
        namespace, prefix, name = field
        for old in document.getElementsByTagNameNS(namespace, name):
            old.parentNode.removeChild(old)
        for description in _descriptions(document):
            if description.hasAttributeNS(namespace, name):
                description.removeAttributeNS(namespace, name)
        element = document.createElementNS(namespace, f"{prefix}:{name}")
        element.setAttributeNS(XMLNS_NAMESPACE, f"xmlns:{prefix}", namespace)
        parent = _descriptions(document)[0]
        languages = element.appendChild(document.createElementNS(RDF, f"{parent.prefix}:Alt"))
        item = languages.appendChild(document.createElementNS(RDF, f"{parent.prefix}:li"))
        item.setAttribute("xml:lang", "x-default")
        item.appendChild(document.createTextNode(caption))
        parent.appendChild(element)
    return document.toxml("utf-8")


def _parse(content: bytes) -> Any:
    try:
        document = minidom.parseString(content)
    except ExpatError as error:
        raise ValueError(f"it is no XMP file ({error})") from None
    if not _descriptions(document):
        raise ValueError("it is no XMP file, since it has no rdf:Description")
    return document


def _descriptions(document: Any) -> list[Any]:
    found = document.getElementsByTagNameNS(RDF, "Description")
    return [each for each in found if each.parentNode.localName == "RDF"]


def _texts(document: Any, field: Field) -> Iterator[str]:
    """Yield a field's text in each language. Some programs write it plainly, or as an attribute."""
    namespace, _, name = field
    for element in document.getElementsByTagNameNS(namespace, name):
        for item in element.getElementsByTagNameNS(RDF, "li") or [element]:
            yield " ".join("".join(getattr(x, "data", "") for x in item.childNodes).split())
    yield from (each.getAttributeNS(namespace, name).strip() for each in _descriptions(document))
