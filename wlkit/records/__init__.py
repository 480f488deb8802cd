"""Results as frozen dataclasses, which `wlkit.report` renders as text, JSON and HTML."""
