"""Draw a chart at its print size: `canvas` lays out what `lines`, `bars` or `heat` paints."""
