"""What the user sees: notes and progress on stderr, scores on stdout."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rich import progress as columns
from rich.console import Console

# Markup is off so that a video or class named "[red]" stays text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_LOG_SECONDS = 30


@contextlib.contextmanager
def progress(description: str, total: int, completed: int = 0) -> Iterator[Callable[..., None]]:
    """A bar with the time left. Yields `advance(count=1, note="")`.

    A log file gets a line twice a minute instead.
    """
    bar = columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        columns.MofNCompleteColumn(),
        columns.TimeRemainingColumn(elapsed_when_finished=True),
        columns.TextColumn("{task.fields[note]}", markup=False),
        console=console,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task_id = bar.add_task(description, total=total, completed=completed, note="")
    logged_at = time.monotonic()

    def advance(count: int = 1, note: str = "") -> None:
        nonlocal logged_at
        bar.update(task_id, advance=count, **({"note": note} if note else {}))  # type: ignore[arg-type]
        if bar.disable and time.monotonic() - logged_at > _LOG_SECONDS:
            logged_at, task = time.monotonic(), bar.tasks[0]
            left = f", {task.time_remaining:.0f} s left" if task.time_remaining else ""
            console.print(f"{description} {task.completed}/{total}{left} {task.fields['note']}")

    with bar:
        yield advance


def print_scores(title: str, results: Mapping[str, Any]) -> None:
    """Prints the scores of a `results.json` under their protocol and counts."""
    context = ", ".join(
        f"{key}: {results[key]}" for key in ("protocol", "videos", "instances") if key in results
    )
    print(f"{title} ({context})")
    for name, value in results.items():
        if isinstance(value, float):
            print(f"  {name:<9}{value:7.2f}")
