"""Image captioning with collocated neural modules (CVLNM) and deliberation (CMA-DM)."""

from typing import TYPE_CHECKING, Any

from cvlnm.errors import CvlnmError

if TYPE_CHECKING:
    from cvlnm.captioner import Caption, Captioner, Word

__all__ = ["Caption", "Captioner", "CvlnmError", "Word"]


def __getattr__(name: str) -> Any:
    """They bring torch with them, which takes seconds and which most commands do not need."""
    if name not in __all__:
        raise AttributeError(f"module 'cvlnm' has no attribute {name!r}")
    from cvlnm import captioner

    return getattr(captioner, name)
