"""The parts of a large page that start hidden are stored compressed, and unpacked by page.js."""

import base64
import binascii
import re
import zlib

_PACK = re.compile(rb'<div data-packed="([^"]*)"></div>')


def packed(html: str) -> str:
    content = base64.b64encode(zlib.compress(html.encode(), 9)).decode()
    return f'<div data-packed="{content}"></div>'


def unpacked(page: bytes) -> bytes:
    """`page` as a browser ends up with it. A damaged page comes back as it is."""
    try:
        return _PACK.sub(lambda found: zlib.decompress(base64.b64decode(found[1])), page)
    except (binascii.Error, zlib.error):
        return page
