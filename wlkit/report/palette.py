"""Define the colours of charts and drawings. A number or dash pattern repeats each colour cue."""

from colorsys import hls_to_rgb

# Okabe and Ito's palette, then Paul Tol's light one.
FILLS = (
    "#56B4E9",
    "#E69F00",
    "#009E73",
    "#F0E442",
    "#CC79A7",
    "#D55E00",
    "#BBBBBB",
    "#99DDFF",
    "#BBCC33",
    "#FFAABB",
    "#44BB99",
    "#EEDD88",
)
STROKES = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777")
_GOLDEN_ANGLE = 0.381966  # as a fraction of a full turn


def get_fill_color(color: int) -> str:
    """Return a distinct hex fill for the WL colour index `color`.

    Beyond `FILLS`, the hue advances by the golden angle, which puts it in the widest remaining gap.
    """
    if color < len(FILLS):
        return FILLS[color]
    channels = hls_to_rgb(color * _GOLDEN_ANGLE % 1, (0.66, 0.76, 0.86)[color % 3], 0.7)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
