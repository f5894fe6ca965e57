"""An evaluation as JSON and as one HTML page."""
