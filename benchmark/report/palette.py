"""One look per method in every figure.

There are more methods than colours that everyone can tell apart, so a look is a colour from
Okabe and Ito's or Paul Tol's colour-blind-safe sets together with a marker.
"""

import zlib
from typing import NamedTuple


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...] = (1, 1.5)
    """Used where the method is drawn as a reference line."""


_LOOKS = {
    "erm": Look("#000000", "o"),
    "mixup": Look("#88CCEE", "s"),
    "stg": Look("#44AA99", "^"),
    "dwr": Look("#117733", "v"),
    "srdo": Look("#999933", "D"),
    "dro": Look("#DDCC77", "P"),
    "jtt": Look("#CC6677", "X"),
    "eiil": Look("#882255", "<"),
    "hrm": Look("#AA4499", ">"),
    "kmeans-irm": Look("#332288", "p"),
    "rsw-irm": Look("#E69F00", "h"),
    "rsw-mip": Look("#D55E00", "d"),
    "blanket": Look("#0072B2", "*"),
    "blanket-no-search": Look("#33BBEE", "o"),
    "irm": Look("#56B4E9", "^"),
    "groupdro": Look("#009E73", "s"),
    "vrex": Look("#CC79A7", "D"),
    "anchor": Look("#661100", "v"),
    "cvar-dro": Look("#997700", "X"),
    "chi2-dro": Look("#EE8866", "P"),
    "c-mixup": Look("#6699CC", "o"),
    "svi": Look("#225555", "<"),
    "balance": Look("#88CCEE", "D"),
    "dfr": Look("#44AA99", "X"),
    "coral": Look("#117733", "o"),
    "mmd": Look("#999933", "s"),
    "dann": Look("#DDCC77", "^"),
    "fishr": Look("#CC6677", "v"),
    "and-mask": Look("#882255", "D"),
    "eqrm": Look("#AA4499", "P"),
    "maximin": Look("#332288", "X"),
    "icp": Look("#E69F00", "<"),
    "sd": Look("#D55E00", ">"),
    "swad": Look("#56B4E9", "p"),
    "arl": Look("#009E73", "h"),
    "stablenet": Look("#CC79A7", "d"),
    "importance": Look("#661100", "o"),
    "kmm": Look("#997700", "s"),
    "target-coral": Look("#117733", "P"),
    "target-dann": Look("#DDCC77", "d"),
    "prior-em": Look("#225555", "^"),
    "stack": Look("#0072B2", "s"),
    "catboost": Look("#AA7700", "", (7, 1.5, 2.5, 1.5)),
    "validation": Look("#777777", "", (3, 1.5)),
    "constant": Look("#555555", "", (5, 2)),
    "ridge": Look("#999999", "", (5, 2, 1, 2)),
    "boosting": Look("#663333", "", (2.5, 1.5)),
    "oracle-stable": Look("#225522", "", (1, 1.5)),
    "oracle-target": Look("#222255", "", (1, 1.5, 1, 4)),
    "ceiling": Look("#777777", "", (10, 1)),
}
_SPARE_COLOURS = ("#EE3377", "#0077BB", "#33BBEE", "#EE7733", "#009988", "#CC3311", "#BBCC33")
_SPARE_MARKERS = "osD^vPX<>"


def look(method: str) -> Look:
    """A method that is not built in gets a look from its name, so that it too keeps one."""
    code = zlib.crc32(method.encode())
    spare = Look(
        _SPARE_COLOURS[code % len(_SPARE_COLOURS)], _SPARE_MARKERS[code % len(_SPARE_MARKERS)]
    )
    return _LOOKS.get(method, spare)
