"""The error that users see."""


class MidsagError(Exception):
    """Bad input or set-up. The message names the file or device, the cause and the remedy."""
