"""The command line: `liveness-jax`, or `python -m liveness_jax.main`."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from liveness_jax import __version__, commands, runtime
from liveness_jax.errors import LivenessError, suggestion

_COMMANDS = {
    "run": (commands.run, "train, score and report; the same command again resumes (the default)"),
    "prepare": (
        commands.prepare,
        "only index the data and cache its faces; print counts and what was skipped",
    ),
    "evaluate": (commands.evaluate, "test a model on a config's data, at the model's own threshold"),
    "metrics": (commands.metrics, "figures from score files"),
    "compare": (commands.compare, "runs side by side, with mean and spread over seeds and folds"),
}
_CONFIGURED = ("run", "prepare", "evaluate")
_OVERRIDE = "--config."
_OVERRIDE_HELP = "Any config field can be set as --config.a.b=value, such as --config.data.root=DIR."


def _path(text: str) -> Path:
    if not text:
        raise ValueError(text)
    return Path(text).expanduser()  # The shell leaves ~ alone in --flag=~/folder.


def _number(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "liveness-jax",
        description="Face anti-spoofing in JAX. Start with: liveness-jax --config demo",
        epilog=f"{_OVERRIDE_HELP} For a command's options: liveness-jax COMMAND --help",
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command", required=True)
    run, prepare, evaluate, metrics, compare = (
        subparsers.add_parser(name, help=purpose, description=purpose)
        for name, (_, purpose) in _COMMANDS.items()
    )
    evaluate.add_argument("model", type=_path, metavar="MODEL", help="a model folder, or its run folder")
    for command in (run, prepare, evaluate):
        command.add_argument("--config", required=True, help="a config file, or a shipped config's name")
        command.epilog = _OVERRIDE_HELP
    run.add_argument("--workdir", type=_path, help="the run folder (default: runs/<config name>)")
    evaluate.add_argument(
        "--workdir", type=_path, help="for its results (default: runs/<run>-on-<config name>)"
    )
    source = metrics.add_mutually_exclusive_group()
    source.add_argument("--dev", type=_path, metavar="FILE", help="scores to choose the threshold on")
    source.add_argument("--threshold", type=_number, help="a fixed threshold, where there are no such scores")
    metrics.add_argument("--test", type=_path, metavar="FILE", help="scores to judge at that threshold")
    compare.add_argument("runs", type=_path, nargs="+", metavar="RUN", help="a finished run's folder")
    for command in (evaluate, metrics, compare):
        command.add_argument("--json", action="store_true", help="print JSON, with rates as fractions")
    return parser


def _split_overrides(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    overrides, rest = {}, []
    remaining = iter(words)
    for word in remaining:
        if not word.startswith(_OVERRIDE):
            rest.append(word)
            continue
        name, equals, value = word.removeprefix(_OVERRIDE).partition("=")
        if not equals and (value := next(remaining, "--")).startswith("--"):
            raise LivenessError(f"{word} needs a value, as in {word}=VALUE.")
        overrides[name] = value
    return overrides, rest


def _parse(words: Sequence[str]) -> argparse.Namespace:
    words = list(words) or ["--help"]
    if words[0].startswith("-"):
        if words[0] not in ("-h", "--help", "--version"):
            words.insert(0, "run")
    elif words[0] not in _COMMANDS:
        raise LivenessError(f"{words[0]} is not a command. {suggestion(words[0], _COMMANDS)}")
    overrides, rest = _split_overrides(words) if words[0] in _CONFIGURED else ({}, words)
    return _parser().parse_args(rest, argparse.Namespace(overrides=overrides))


def main(words: Sequence[str] | None = None) -> int:
    runtime.configure_output()
    runtime.keep_freed_memory()
    try:
        arguments = _parse(sys.argv[1:] if words is None else words)
        _COMMANDS[arguments.command][0](arguments)
    except (LivenessError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes a run from its last checkpoint.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
