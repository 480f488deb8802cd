"""Define the format-independent blocks from which every report is built."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from wlkit.errors import format_count
from wlkit.records.picture import PairPicture

Tone = Literal["", "good", "bad", "unsure", "quiet"]


class Cell(NamedTuple):
    """A table cell. Its `tone` sets a colour, which must only repeat what `text` says."""

    text: str
    tone: Tone = ""
    number: int | None = None  # the unformatted value, for CSV
    link: str = ""  # the text of the heading that the cell links to in HTML
    code: str = ""  # a source line, shown unwrapped below the text


Row = list[Cell | str]


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    text: str
    subtitle: str = ""


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Code:
    """Preformatted text, such as a command, which is never wrapped in a terminal."""

    text: str


@dataclass(frozen=True)
class Table:
    """A table: of right-aligned numbers by default, or of sentences if `prose` is set."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    prose: bool = False  # the last column holds sentences, and a terminal omits the header
    hanging_indent: bool = False  # in a terminal, a long first cell gets a separate line

    @property
    def cells(self) -> list[list[Cell]]:
        """The rows, with each string converted to a `Cell`."""
        return [[c if isinstance(c, Cell) else Cell(c) for c in row] for row in self.rows]


class Series(NamedTuple):
    """One line of a `LineChart`."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    std: Sequence[float] | None = None  # the half-width of a shaded band around y
    reference: Sequence[float] | None = None  # the closed form, drawn pale behind the line


@dataclass(frozen=True)
class LineChart:
    """A chart of one or more series on shared axes."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    band_label: str = "± one standard deviation"  # describes `Series.std`


@dataclass(frozen=True)
class Heatmap:
    """A matrix whose cells are shaded by a fraction."""

    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    fractions: Sequence[Sequence[float]]  # [rows, columns], each from 0 to 1
    texts: Sequence[Sequence[str]] | None = None  # cell texts; the default is percentages


@dataclass(frozen=True)
class Drawing:
    """A drawing of a pair of graphs. `picture` is called only if it is rendered."""

    title: str
    picture: Callable[[], PairPicture]
    verdicts: Mapping[str, str] = field(default_factory=dict)  # model name -> verdict sentence
    graph_titles: tuple[str, str] = ("First graph", "Second graph")


@dataclass(frozen=True)
class HasseDiagram:
    """The partial order of the tests, with the tests that bound a model."""

    title: str
    covers: Mapping[str, Sequence[str]]  # test -> tests directly below it, in topological order
    model: str
    lower_bounds: Collection[str]  # tests that the model matches
    upper_bounds: Collection[str]  # tests that are at least as strong as the model


@dataclass(frozen=True)
class Summary:
    """Blocks that come first on an HTML page and last in a terminal."""

    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Examples:
    """Collapsible titled sections, which only an HTML page builds and shows."""

    subtitle: str  # follows the heading "Examples"
    build_sections: Callable[[], Iterable[tuple[str, Sequence["Block"]]]]


Chart = LineChart | Heatmap | HasseDiagram
Block = Heading | Text | Code | Table | Chart | Drawing | Summary | Examples


def build_count_cell(value: int | None, tone: Tone = "") -> Cell:
    """Return a cell that shows `value` with thousands separators, or "n/a" for None."""
    return Cell("n/a" if value is None else f"{value:,}", tone, value)


def format_size(node_count: int, edge_count: int) -> str:
    """Format a graph's size, as in "4 nodes, 1 edge"."""
    return f"{format_count(node_count, 'node')}, {format_count(edge_count, 'edge')}"


def format_percent(value: float | None) -> str:
    """Format a fraction as a percentage with one decimal and no % sign."""
    return "n/a" if value is None else f"{100 * value:.1f}"
