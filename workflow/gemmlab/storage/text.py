"""Turn a user's file into text: a matrix, a config or a kernel's source."""

import webencodings


def decoded(content: bytes) -> str:
    """UTF-8, or what a byte order mark says, with every line ending in "\\n". A stray byte becomes U+FFFD."""
    text: str = webencodings.decode(content, webencodings.UTF8)[0]
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
