"""The two ways in which a case does not pass."""


class FleetFailure(AssertionError):
    """The fleet did something wrong. Reported as `failed`."""


class CannotTell(Exception):
    """There is no verdict: the case could not be run, or not faithfully. Reported as `error`."""
