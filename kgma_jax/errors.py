"""The two ways in which a fit can fail on valid data."""


class UnboundedError(ValueError):
    """The objective has no minimum, because beta pushes classes apart harder than U holds them."""


class NotConvergedError(ValueError):
    """The solver ran out of iterations before it met the stopping test."""
