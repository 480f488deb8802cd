"""Format the notes of a `Spectrum`."""

from wlkit.records.spectrum import Spectrum


def format_notes(result: Spectrum) -> tuple[str, ...]:
    """Return the notes on the input, then one for each model that has a soundness fault."""
    return result.input_notes + tuple(
        f"{name} is {' and '.join(faults)}, so its response is that of one sample"
        for name, faults in result.faults.items()
        if faults
    )
