"""The one exception that users are meant to read."""


class CvlnmError(Exception):
    """A fault that the user can mend. The message names the file, the place and the remedy."""
