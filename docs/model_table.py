"""Print the model table of docs/models.md."""

import wlkit
from wlkit.models.builtin.registry import REGISTRY

BOOLEAN_LABELS = {True: "yes", False: "no", None: "n/a"}


def format_table():
    lines = [
        "| Model | Equation | Paper | Soundness | Matches 1-WL | Beyond 1-WL |",
        "|---" * 6 + "|",
    ]
    for name, architecture in REGISTRY.items():
        result = wlkit.check(name)
        soundness = ", ".join(result.method.faults) or "sound"
        cells = (
            f"`{name}`",
            f"`{architecture.equation}`",
            architecture.paper,
            soundness,
            BOOLEAN_LABELS[result.matches_1wl],
            BOOLEAN_LABELS[result.beyond_1wl],
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(format_table())
