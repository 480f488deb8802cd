"""Write the example pairs of an audit's HTML report."""

from collections.abc import Iterator
from functools import partial

from wlkit.records.audit import Audit, AuditExample
from wlkit.report.blocks import Block, Code, Drawing, Text

_MAX_TARGETS = 3


def iter_examples(result: Audit) -> Iterator[tuple[str, list[Block]]]:
    """Yield the title and blocks of each example pair."""
    for example in result.examples():
        names = " and ".join(example.names)
        first, second = (
            f"{name} ({target})"
            for name, target in zip(example.names, _format_targets(result, example), strict=True)
        )
        model = next((view.name for view in example.picture.views if view.kind == "model"), None)
        picture = partial(example.picture.with_first_view, model)
        blocks: list[Block] = [Drawing(names, picture, graph_titles=(first, second))]
        if example.isomorphism == "isomorphic":
            blocks.insert(
                0, Text("These items are isomorphic under the features that were audited.")
            )
        if example.command:
            blocks.append(Code(example.command))
        yield f"{_format_table_cells(result, example)}: {names}", blocks


def _format_table_cells(result: Audit, example: AuditExample) -> str:
    """Name the tests and depths that collapse the example, as in "gin, gcn at depths 1, 2"."""
    depths: dict[str, list[int | None]] = {}
    for name, depth in example.alike:
        depths.setdefault(name, []).append(depth)
    names_by_phrase: dict[str, list[str]] = {}
    for name, name_depths in depths.items():
        numbers = [str(depth) for depth in name_depths if depth]
        if None in name_depths:
            depth_phrase = "as built" if name in result.models else "at any depth"
        else:
            depth_phrase = f"at {'depth' if len(numbers) == 1 else 'depths'} {', '.join(numbers)}"
        names_by_phrase.setdefault(depth_phrase, []).append(name)
    return "; ".join(
        f"{', '.join(group)} {depth_phrase}" for depth_phrase, group in names_by_phrase.items()
    )


def _format_targets(result: Audit, example: AuditExample) -> list[str]:
    """Format the target of each of the two items. Of several targets, list some that differ."""
    if not result.by_target:
        return [f"class {t}" if result.classes else f"target {t:.6g}" for t in example.targets]
    columns = zip(result.targets, *example.targets, strict=True)
    differing = [(name, a, b) for name, a, b in columns if a != b and None not in (a, b)]
    return [
        ", ".join(f"{name} {values[side]:.6g}" for name, *values in differing[:_MAX_TARGETS])
        for side in (0, 1)
    ]
