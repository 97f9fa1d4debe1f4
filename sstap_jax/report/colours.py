"""The classes' colours, for the plots and the page."""

import itertools
from collections.abc import Iterable

# Light enough for dark text. Neighbours in the list differ in hue or in lightness.
_PALETTE = """#7fb2e5 #f5a962 #86cc8f #f08f9b #b9a0e0 #e8d064 #6fd0cc #c9a288 #ee9fd8 #b5cc5e
    #b7d6f4 #fbd2a8 #bfe6c0 #f8c6cb #dbcdf2 #d4b03f #4fb3a5 #9aa5b5 #d07fb8 #8f97e8""".split()


def class_colours(labels: Iterable[str]) -> dict[str, str]:
    """In alphabetical order. Past 20 classes, colours repeat."""
    return dict(zip(sorted(set(labels)), itertools.cycle(_PALETTE)))
