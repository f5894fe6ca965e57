"""Keys, certificates and access to the page."""
