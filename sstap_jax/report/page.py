"""Puts tables, figures and timelines into one HTML file that needs no other."""

import base64
import dataclasses
import hashlib
import io
import itertools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from sstap_jax.files import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TEMPLATES = Path(__file__).with_name("templates")
_PREDICTION_HEAD = b'<!DOCTYPE html>\n<html lang="en" data-made-by="sstap predict">'


@dataclasses.dataclass(frozen=True)
class Page:
    """Every string is plain text, and is escaped.

    Attributes:
        about: The lines under the title.
        headline: The few figures that are shown large.
        tables: By heading: a header row, then the other rows.
        figures: By caption.
        timelines: From `timelines.timeline_data`.
        settings: Shown folded, at the end.
    """

    title: str
    about: Sequence[str] = ()
    headline: Mapping[str, str] = dataclasses.field(default_factory=dict)
    tables: Mapping[str, Sequence[Sequence[object]]] = dataclasses.field(default_factory=dict)
    figures: Mapping[str, "Figure"] = dataclasses.field(default_factory=dict)
    timelines: Mapping[str, Any] | None = None
    settings: str = ""


def write_page(path: Path, page: Page, command: str = "train") -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    script = (_TEMPLATES / "timelines.js").read_text("utf-8")
    text = environment.get_template("page.html").render(
        vars(page),
        command=command,
        images={caption: _image(figure) for caption, figure in page.figures.items()},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_path(path) as scratch:
        # A file's name need not be valid Unicode.
        scratch.write_bytes(text.encode("utf-8", "replace"))


def prediction_report_path(output: Path) -> Path:
    """`found.report.html` for `found.json`, or a numbered name if anything else has that one."""
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (output.with_suffix(f".report{number}.html") for number in numbers)
    return next(path for path in paths if _is_replaceable(path))


def _is_replaceable(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not (path.is_symlink() or path.exists())
    with path.open("rb") as file:
        return file.read(len(_PREDICTION_HEAD)) == _PREDICTION_HEAD


def _image(figure: "Figure") -> dict[str, Any]:
    import matplotlib  # which a prediction's page does without

    drawn = io.BytesIO()
    # Text stays text, so the browser finds glyphs that matplotlib's font lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return {"svg": base64.b64encode(drawn.getvalue()).decode(), "wide": figure.get_figwidth() > 8}
