"""Finds a config and applies the user's overrides."""

import ast
import difflib
import importlib.resources
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from sstap_jax.errors import InputError

_BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def load_config(name: str | Path, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A shipped config by its name, or the `get_config()` of a Python file, which is run.

    `overrides` is as for `override`.
    """
    shipped = {
        Path(file.name).stem: Path(str(file))
        for file in importlib.resources.files("sstap_configs").iterdir()
        if file.name.endswith(".py") and not file.name.startswith("_")
    }
    path = shipped.get(str(name), Path(name))
    if not path.is_file() or path.suffix != ".py":
        raise InputError(
            f"{name} is neither a .py file nor a shipped config ({', '.join(sorted(shipped))})."
        )
    try:
        config = runpy.run_path(str(path))["get_config"]().lock()
    except Exception as error:
        raise InputError(
            f"{path} must define get_config(), which returns a ConfigDict. It gave {error!r}."
        ) from error
    return override(config, overrides or {})


def override(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """Sets dotted keys in `config`. Text, as from the command line, is read as the key's type."""
    known = dict(_leaves(config))
    for key, value in overrides.items():
        if key not in known:
            close = [name for name in known if name.endswith(f".{key}")]
            close = close or difflib.get_close_matches(key, known, n=2)
            hint = f"Did you mean {' or '.join(close)}?" if close else "See docs/configuration.md."
            raise InputError(f"The config has no key {key}. {hint}")
        section, field = known[key]
        kind = section.get_type(field)
        try:
            section[field] = _parse(str(value), kind) if isinstance(value, str | Path) else value
        except (KeyError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"{key} takes a {kind.__name__} value, not {value!r}.") from error
    return config


def _parse(text: str, kind: type) -> Any:
    if kind is str:
        return text
    if text.lower() == "none":
        return None
    if kind is bool:
        return _BOOLEANS[text.lower()]
    if kind in (int, float):
        return kind(text)
    value = ast.literal_eval(text)
    return kind(value if isinstance(value, list | tuple) else [value])


def _leaves(config: ConfigDict, prefix: str = "") -> Iterator[tuple[str, tuple[ConfigDict, str]]]:
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, (config, key)
