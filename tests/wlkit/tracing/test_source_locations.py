"""Attribution of operations to the user's code."""

from wlkit.models.adapters.base import ModelAdapter
from wlkit.tracing.source_locations import ADAPTER_ENTRY_POINTS


def test_entry_point_names_an_adapter_method():
    """`SourceLocator` matches frames by this name, so a rename would otherwise go unnoticed."""
    assert all(callable(getattr(ModelAdapter, name)) for name in ADAPTER_ENTRY_POINTS)
