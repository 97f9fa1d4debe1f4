"""The `sstap` command. Each command imports what it needs, so that --help answers at once."""

import argparse
import atexit
import gc
import json
import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from sstap_jax.errors import InputError

if TYPE_CHECKING:
    from ml_collections import ConfigDict

_OVERRIDE = "--config."
_INTERRUPTED = 130
_ENCODERS = "a folder with X-CLIP's files, or FILE.py:FUNCTION"


def main(argv: Sequence[str] | None = None) -> None:
    words, overrides = _take_overrides(sys.argv[1:] if argv is None else argv)
    if words and words[0].startswith("-") and words[0] not in ("-h", "--help"):
        words.insert(0, "train")
    parser = _parser()
    arguments = parser.parse_args(words or ["--help"])
    if overrides and "config" not in arguments:
        parser.error(f"{arguments.command} takes no --config.KEY")
    arguments.overrides = overrides
    _cache_compilations()
    _collect_garbage_seldom()
    _quieten_orbax()
    try:
        _join_hosts(arguments)
        arguments.run(arguments)
    except (InputError, OSError) as error:
        sys.exit(f"sstap: {error}")
    except KeyboardInterrupt:
        print("sstap: Interrupted. The same command goes on from what was saved.", file=sys.stderr)
        sys.exit(_INTERRUPTED)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sstap",
        description="Finds and names actions in long recordings from few labels.",
        epilog="With no command it trains. Try: sstap --config=demo",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        name = run.__name__.strip("_").replace("_", "-")
        added = commands.add_parser(
            name, help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        added.set_defaults(run=run)
        return added

    def configured(added: argparse.ArgumentParser) -> argparse.ArgumentParser:
        added.add_argument(
            "--config",
            required=True,
            help="a .py file, or a shipped config such as custom; --config.KEY=VALUE sets a key",
        )
        return added

    def distributed(added: argparse.ArgumentParser) -> argparse.ArgumentParser:
        group = added.add_argument_group("several hosts, each running the same command")
        group.add_argument("--distributed", action="store_true", help="in Slurm or on a TPU pod")
        group.add_argument("--coordinator", metavar="HOST:PORT", help="elsewhere: host 0's address")
        group.add_argument("--hosts", type=int, help="with --coordinator: how many there are")
        group.add_argument("--host", type=int, help="with --coordinator: this one's number, from 0")
        return added

    train = distributed(configured(command(_train)))
    train.add_argument("--workdir", type=_folder, help="the run's folder (default: runs/<config>)")

    predict = distributed(command(_predict))
    predict.add_argument("--workdir", type=_folder, required=True, help="a trained run")
    predict.add_argument("--output", type=Path, required=True, help="the .json, .csv or .txt file")
    predict.add_argument("--snippet-seconds", type=float, help="instead of the run's time base")
    predict.add_argument("--encoder", help=f"if the run does not find its own: {_ENCODERS}")
    predict.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="videos, feature files or folders"
    )

    extract = command(_extract)
    extract.add_argument("--output", type=Path, required=True, help="the folder of <video>.npy")
    extract.add_argument(
        "--snippet-seconds", type=float, default=1.0, help="from one row to the next (default: 1)"
    )
    extract.add_argument("--encoder", help=f"instead of X-CLIP from the hub: {_ENCODERS}")
    extract.add_argument("videos", nargs="+", type=Path, metavar="VIDEO", help="files or folders")

    evaluate = command(_evaluate)
    evaluate.add_argument("--annotations", type=Path, required=True, help="the ground truth")
    evaluate.add_argument("--results", type=Path, required=True, help="proposals or detections")
    evaluate.add_argument("--subset", help="the subset to score, if the annotations name any")
    evaluate.add_argument("--protocol", choices=("activitynet", "thumos"), default="activitynet")
    evaluate.add_argument("--per-class", action="store_true", help="also print each class's AP")
    evaluate.add_argument("--json", action="store_true", help="print only the scores, as JSON")

    configured(command(_check))

    suggest = command(_suggest)
    suggest.add_argument("--workdir", type=_folder, required=True, help="a trained run")
    suggest.add_argument("--count", type=int, default=10, help="how many (default: 10)")

    convert = command(_convert)
    convert.add_argument("results", type=Path, metavar="RESULTS", help="a result file")
    convert.add_argument("output", type=Path, metavar="OUTPUT", help="a new .json, .csv or .txt")

    importer = configured(command(_import_weights))
    importer.add_argument("--workdir", type=_folder, required=True, help="the run to make")
    importer.add_argument("file", type=Path, metavar="FILE", help="a PyTorch checkpoint")

    sweep = configured(command(_sweep))
    sweep.add_argument("--workdir", type=_folder, help="its folder (default: runs/<config>_sweep)")
    sweep.add_argument("--grid", help="a JSON file, or a shipped grid such as table3")
    sweep.add_argument(
        "--vary", action="append", default=[], metavar="KEY=A,B", help="an axis; may be repeated"
    )
    return parser


def _train(arguments: argparse.Namespace) -> None:
    """Train or resume, then predict and score the test subset."""
    from sstap_jax.runs import train_and_evaluate

    train_and_evaluate(_config(arguments), _workdir(arguments))


def _predict(arguments: argparse.Namespace) -> None:
    """Find the actions in new recordings, or classify new clips."""
    from sstap_jax.runs import predict

    predict(
        arguments.workdir,
        arguments.inputs,
        arguments.output,
        arguments.snippet_seconds,
        arguments.encoder,
    )


def _extract(arguments: argparse.Namespace) -> None:
    """Turn videos into snippet features. Run again, it goes on where it stopped."""
    from sstap_jax.video.extraction import extract

    extract(arguments.videos, arguments.output, arguments.snippet_seconds, arguments.encoder)


def _evaluate(arguments: argparse.Namespace) -> None:
    """Score a result file."""
    from sstap_jax.console import print_scores
    from sstap_jax.localisation.evaluation import evaluate_files

    evaluation = evaluate_files(
        arguments.annotations, arguments.results, arguments.subset, arguments.protocol
    )
    if arguments.json:
        print(json.dumps(evaluation.scores, indent=2))
        return
    print_scores(str(arguments.results), evaluation.scores)
    if arguments.per_class:
        print_scores("AP by class", {"protocol": arguments.protocol} | evaluation.class_ap)


def _check(arguments: argparse.Namespace) -> None:
    """Read the data, and say what is wrong with it or would cap recall."""
    from sstap_jax.runs import check

    check(_config(arguments))


def _suggest(arguments: argparse.Namespace) -> None:
    """Name the unlabelled videos to label next, most useful first."""
    from sstap_jax.localisation.suggestions import suggest

    print(*suggest(arguments.workdir, arguments.count), sep="\n")


def _convert(arguments: argparse.Namespace) -> None:
    """Write a result file as ActivityNet's JSON, a spreadsheet's CSV or THUMOS's text."""
    from sstap_jax.data.results import read_results, write_results

    if arguments.output.exists():
        raise InputError(f"{arguments.output} exists. Remove it, or choose another name.")
    write_results(arguments.output, read_results(arguments.results))


def _import_weights(arguments: argparse.Namespace) -> None:
    """Make a run of a PyTorch BMN or SSTAP checkpoint, and score it if data is given."""
    from sstap_jax.localisation.import_weights import import_weights

    import_weights(_config(arguments), arguments.workdir, arguments.file)


def _sweep(arguments: argparse.Namespace) -> None:
    """Train a grid of runs, by default methods x label fractions x seeds, and tabulate it."""
    from sstap_jax.sweep.grid import load_grid
    from sstap_jax.sweep.run import sweep

    grid = load_grid(arguments.grid, arguments.vary, pinned=arguments.overrides)
    sweep(_config(arguments), grid, arguments.workdir or Path(f"{_workdir(arguments)}_sweep"))


def _config(arguments: argparse.Namespace) -> "ConfigDict":
    from sstap_jax.configuration import load_config

    return load_config(arguments.config, arguments.overrides)


def _workdir(arguments: argparse.Namespace) -> Path:
    return arguments.workdir or Path("runs") / Path(arguments.config).stem


def _folder(text: str) -> Path:
    from sstap_jax.files import locate

    return locate(text)


def _join_hosts(arguments: argparse.Namespace) -> None:
    meeting = [getattr(arguments, name, None) for name in ("coordinator", "hosts", "host")]
    if getattr(arguments, "distributed", False) or meeting != [None] * 3:
        from sstap_jax import hosts

        hosts.join(*meeting)


def _take_overrides(argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Separates --config.KEY=VALUE and --config.KEY VALUE, which argparse cannot know."""
    words, overrides = [], {}
    remaining = iter(argv)
    for word in remaining:
        if not word.startswith(_OVERRIDE):
            words.append(word)
            continue
        key, equals, value = word.removeprefix(_OVERRIDE).partition("=")
        if not equals and (value := next(remaining, "--")).startswith("--"):
            sys.exit(f"sstap: {word} needs a value: {word}=VALUE.")
        # The shell does not expand a ~ that follows an equals sign.
        overrides[key] = os.path.expanduser(value)  # noqa: PTH111
    return words, overrides


def _collect_garbage_seldom() -> None:
    """Scanning the libraries' objects, while they load and again at exit, takes half a second."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def _quieten_orbax() -> None:
    """A failed save is reported in a line. orbax would add a traceback for each array in it."""
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    report = sys.unraisablehook

    def unless_late_write(ignored: "sys.UnraisableHookArgs") -> None:
        if str(ignored.exc_value) != "Event loop is closed":
            report(ignored)

    sys.unraisablehook = unless_late_write


def _cache_compilations() -> None:
    """Through the environment, which JAX reads if it is imported and where users can override."""
    folder = platformdirs.user_cache_path("sstap-jax") / "compiled"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
