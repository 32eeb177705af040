"""Which encoding a data file or a spec file is in."""

from __future__ import annotations

# The codecs that only a byte-order mark calls for.
MARKED = ("utf-8-sig", "utf-16", "utf-32")
# The fallback encoding. No file declares it, and almost any bytes can be decoded with it.
GUESSED = "cp1252"
_KNOWN = ("ascii", "utf-8", *MARKED, "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", GUESSED)


def encoding_of(sample: bytes) -> str:
    """A codec's name. Bytes that say nothing of it, such as ASCII, are UTF-8."""
    import chardet

    found = chardet.detect(
        sample, max_bytes=len(sample) + 1, include_encodings=_KNOWN, compat_names=False
    )
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")
