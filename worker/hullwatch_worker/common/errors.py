"""Errors that a command reports in one line, split by whose fault they are."""


class HullwatchError(Exception):
    """The work failed. The message names the cause and holds no secret."""

    exit_status = 1


class UsageError(HullwatchError):
    """The call or its settings are wrong."""

    exit_status = 2
