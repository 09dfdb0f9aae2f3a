"""Most of a large page is stored compressed, and page.js unpacks what the reader turns to."""

import base64
import binascii
import re
import zlib

_PACK = re.compile(rb'<div data-packed="([^"]*)"></div>')
_LATEX = re.compile("<textarea.*?</textarea>", re.DOTALL)


def packed(html: str) -> str:
    # With the same separator as the table's, a row of its LaTeX repeats it and takes no room.
    alike = _LATEX.sub(lambda found: found[0].replace(" &amp; ", "<td>"), html)
    content = base64.b64encode(zlib.compress(alike.encode(), 9)).decode()
    return f'<div data-packed="{content}"></div>'


def unpacked(page: bytes) -> bytes:
    """`page` with its packs decompressed. A damaged page comes back as it is."""
    try:
        return _PACK.sub(lambda found: zlib.decompress(base64.b64decode(found[1])), page)
    except (binascii.Error, zlib.error):
        return page
