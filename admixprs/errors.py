"""The errors that users can mend. Their message names the cause and the remedy."""


class InputError(Exception):
    """The data cannot give a right answer. The command line exits 1."""


class UsageError(InputError):
    """The options contradict each other or lack something. The command line exits 2."""
