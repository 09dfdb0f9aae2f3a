"""Settings for plots that are drawn with matplotlib directly."""

from covshift.common.messages import one_line

WIDTH = 7.0  # inches
DPI = 170
STYLE = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "text.parse_math": False,  # a $ in a user's name is a dollar
}


def shortened(text: str, limit: int = 40) -> str:
    """Cut from the middle, as long names tend to differ at their ends."""
    text = one_line(text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit // 2) + 1 :]}"
