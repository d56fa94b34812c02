"""Errors that reach the user as one message and exit status 2."""


class TokequivError(Exception):
    """Bad input or set-up. The message names the file, the cause and the way out."""


class EngineMissingError(TokequivError):
    """An engine's library or program is missing, or in the wrong version. The message says what helps."""
