"""Names that a URL, an image tag and a Kubernetes object accept, made from any folder's name."""

import hashlib
import os
import re
import unicodedata
from typing import NamedTuple

_LONGEST_LABEL = 63
_IMAGE_WORD = r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*"
_REGISTRY = r"[A-Za-z0-9.-]+(:[0-9]+)?/"
_IMAGE = re.compile(rf"({_REGISTRY})?{_IMAGE_WORD}(/{_IMAGE_WORD})*(:\w[\w.-]{{0,127}})?", re.ASCII)


class Names(NamedTuple):
    model: str  # what callers ask the server for
    service: str  # of the Compose and Kubernetes objects
    image: str


def names_for(folder_name: str, version: int, image: str | None = None) -> Names:
    service = _dns_label(folder_name)
    # Each of the three files gives other signs a meaning of its own, such as a variable after a $.
    model = folder_name if re.fullmatch(r"\w[\w.-]*", folder_name, re.ASCII) else service
    image = image or service
    has_tag = ":" in image.rpartition("/")[2]
    return Names(model, service, image if has_tag else f"{image}:{version}")


def is_image_name(text: str) -> bool:
    return _IMAGE.fullmatch(text) is not None


def _dns_label(name: str) -> str:
    """The strictest form, a Service's: a small letter, then small letters, digits and inner dashes."""
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", unaccented.lower())
    label = "-".join(words if words and words[0][0].isalpha() else ["model", *words])
    if name.isascii() and len(label) <= _LONGEST_LABEL:
        return label
    # Two models whose names differ only in what was dropped must not replace each other in a cluster.
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:6]
    return f"{label[: _LONGEST_LABEL - len(digest) - 1].rstrip('-')}-{digest}"
