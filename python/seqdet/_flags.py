"""Keyword arguments as the command's flags, which the native module parses and validates."""

from collections.abc import Mapping


def format_flags(options: Mapping[str, object]) -> list[str]:
    """`min_score=0.5` becomes `--min-score=0.5`. `True` is a switch, a list repeats its flag, and `None` is left out."""
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif isinstance(value, list | tuple):
            flags += [f"{flag}={item}" for item in value]
        elif value is not None and value is not False:
            flags.append(f"{flag}={value}")
    return flags
