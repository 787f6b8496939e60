"""The errors that users see as one message, without a traceback."""


class RunlakeError(Exception):
    """Something that the user can put right. The message names the file or setting, the cause and the remedy."""
