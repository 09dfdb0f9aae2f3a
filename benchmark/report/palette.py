"""One style per method in every figure.

There are more methods than colours that everyone can tell apart, so a style is a colour from
Okabe and Ito's or Paul Tol's colour-blind-safe sets together with a marker.
"""

import zlib
from typing import NamedTuple


class MethodStyle(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...] = (1, 1.5)
    """Used where the method is drawn as a reference line."""


_STYLES = {
    "erm": MethodStyle("#000000", "o"),
    "mixup": MethodStyle("#88CCEE", "s"),
    "stg": MethodStyle("#44AA99", "^"),
    "dwr": MethodStyle("#117733", "v"),
    "srdo": MethodStyle("#999933", "D"),
    "dro": MethodStyle("#DDCC77", "P"),
    "jtt": MethodStyle("#CC6677", "X"),
    "eiil": MethodStyle("#882255", "<"),
    "hrm": MethodStyle("#AA4499", ">"),
    "kmeans-irm": MethodStyle("#332288", "p"),
    "rsw-irm": MethodStyle("#E69F00", "h"),
    "rsw-mip": MethodStyle("#D55E00", "d"),
    "blanket": MethodStyle("#0072B2", "*"),
    "blanket-no-search": MethodStyle("#33BBEE", "o"),
    "irm": MethodStyle("#56B4E9", "^"),
    "groupdro": MethodStyle("#009E73", "s"),
    "vrex": MethodStyle("#CC79A7", "D"),
    "anchor": MethodStyle("#661100", "v"),
    "cvar-dro": MethodStyle("#997700", "X"),
    "chi2-dro": MethodStyle("#EE8866", "P"),
    "c-mixup": MethodStyle("#6699CC", "o"),
    "svi": MethodStyle("#225555", "<"),
    "balance": MethodStyle("#88CCEE", "D"),
    "dfr": MethodStyle("#44AA99", "X"),
    "coral": MethodStyle("#117733", "o"),
    "mmd": MethodStyle("#999933", "s"),
    "dann": MethodStyle("#DDCC77", "^"),
    "fishr": MethodStyle("#CC6677", "v"),
    "and-mask": MethodStyle("#882255", "D"),
    "eqrm": MethodStyle("#AA4499", "P"),
    "maximin": MethodStyle("#332288", "X"),
    "icp": MethodStyle("#E69F00", "<"),
    "sd": MethodStyle("#D55E00", ">"),
    "swad": MethodStyle("#56B4E9", "p"),
    "arl": MethodStyle("#009E73", "h"),
    "stablenet": MethodStyle("#CC79A7", "d"),
    "importance": MethodStyle("#661100", "o"),
    "kmm": MethodStyle("#997700", "s"),
    "target-coral": MethodStyle("#117733", "P"),
    "target-dann": MethodStyle("#DDCC77", "d"),
    "prior-em": MethodStyle("#225555", "^"),
    "stack": MethodStyle("#0072B2", "s"),
    "catboost": MethodStyle("#AA7700", "", (7, 1.5, 2.5, 1.5)),
    "validation": MethodStyle("#777777", "", (3, 1.5)),
    "constant": MethodStyle("#555555", "", (5, 2)),
    "ridge": MethodStyle("#999999", "", (5, 2, 1, 2)),
    "boosting": MethodStyle("#663333", "", (2.5, 1.5)),
    "oracle-stable": MethodStyle("#225522", "", (1, 1.5)),
    "oracle-target": MethodStyle("#222255", "", (1, 1.5, 1, 4)),
    "ceiling": MethodStyle("#777777", "", (10, 1)),
}
_SPARE_COLOURS = ("#EE3377", "#0077BB", "#33BBEE", "#EE7733", "#009988", "#CC3311", "#BBCC33")
_SPARE_MARKERS = "osD^vPX<>"


def style_of(method: str) -> MethodStyle:
    """A method that is not built in gets a style from its name, so that it too keeps one."""
    code = zlib.crc32(method.encode())
    spare = MethodStyle(
        _SPARE_COLOURS[code % len(_SPARE_COLOURS)], _SPARE_MARKERS[code % len(_SPARE_MARKERS)]
    )
    return _STYLES.get(method, spare)
