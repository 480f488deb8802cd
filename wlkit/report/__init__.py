"""Render result records as text, HTML, tables and figures. This package analyses nothing."""
