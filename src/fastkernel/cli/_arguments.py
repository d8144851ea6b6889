"""The options of svm-train and svm-predict."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__

# flag: name, type or choices, default, help
TRAIN: dict[str, tuple[str, Any, Any, str]] = {
    "s": ("svm_type", range(5), 0, "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR"),
    "t": ("kernel", range(5), 2, "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed"),
    "d": ("degree", int, 3, "of the polynomial"),
    "g": ("gamma", float, 0, "of the kernel; 0 means 1 / the largest index"),
    "r": ("coef0", float, 0, "of the polynomial and the sigmoid"),
    "c": ("C", float, 1, "the price of errors, for -s 0, 3 and 4"),
    "n": ("nu", float, 0.5, "for -s 1, 2 and 4"),
    "p": ("epsilon", float, 0.1, "the half-width of the tube, for -s 3"),
    "m": ("cache_size", float, 100, "in MB"),
    "e": ("tol", float, 0.001, "the largest KKT gap accepted"),
    "h": ("shrinking", range(2), 1, "whether to set aside rows far from the margin"),
    "b": ("probability", range(2), 0, "whether to fit probabilities"),
    "v": ("folds", int, None, "cross-validate on this many folds, and write no model"),
}
PREDICT = {"b": ("probability", range(2), 0, "whether to write probabilities")}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")


def label_and_weight(text: str) -> tuple[int, float]:
    label, _, weight = text.partition(" ")
    return int(label), float(weight)


def _command(commands: Any, name: str, summary: str, table: dict[str, Any]) -> Any:
    parser = commands.add_parser(name, help=summary, description=summary, add_help=False)
    parser.add_argument("--help", action="help", help="show this and exit")
    for flag, (dest, kind, default, text) in table.items():
        how = {"type": int, "choices": kind} if isinstance(kind, range) else {"type": kind}
        text += f" (default {default})" * (default is not None)
        parser.add_argument(f"-{flag}", dest=dest, metavar=dest, default=default, help=text, **how)
    parser.add_argument(
        "-q", dest="quiet", action="store_true", help="print only what is asked for"
    )
    parser.add_argument("data", help="in LIBSVM's format; it may end in .gz, .bz2 or .xz")
    return parser


def _joined(arguments: Sequence[str]) -> list[str]:
    """argparse would take the value in "-r -1e-3" for a flag, and knows no "-w-1 5"."""
    joined: list[str] = []
    words = iter(arguments)
    for word in words:
        if word.startswith("-w"):
            word = f"-w={word[2:]} {next(words, '')}"
        elif joined and word[:1] == "-" and word[1:] in TRAIN:
            word = f"{word}={next(words, '')}"
        joined.append(word)
    return joined


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser(prog="fastkernel", description="Support vector machines, as LIBSVM's tools.")
    parser.add_argument("--version", action="version", version=f"fastkernel {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    train = _command(commands, "train", "Train a model, as svm-train does.", TRAIN)
    train.add_argument(
        "-w", dest="weights", metavar="LABEL weight", type=label_and_weight, action="append",
        default=[], help="multiply C for a class, for -s 0. Write it as -w1 5 or -w-1 0.5",
    )  # fmt: skip
    train.add_argument(
        "model", nargs="?", help="LIBSVM text, unless it ends in .fkm (default: data's name.model)"
    )
    predict = _command(commands, "predict", "Predict with a model, as svm-predict does.", PREDICT)
    predict.add_argument(
        "--zero-based", action="store_true",
        help="for a .fkm model from Python: its first column is index 0 of the data, not index 1",
    )  # fmt: skip
    predict.add_argument("model", help="LIBSVM text, unless it ends in .fkm")
    predict.add_argument("output", help="gets a line for each row")
    return parser.parse_args(_joined(arguments))
