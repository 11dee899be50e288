"""Compiles an ONNX model into a C header and a library, whose one function is `run`."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import tazza as tz
from tazza import extend
from tazza.onnx import load
from tazza.onnx._library import prepare


def _parse_size(text: str) -> tuple[str, list[int]]:
    if not (found := re.fullmatch(r"(.+)=(\d+(?:,\d+)*)", text, re.ASCII | re.DOTALL)):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form batch=1 or images=1,3,64,64")
    return found[1], [*map(int, found[2].split(","))]


def _parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tazza.onnx", description=__doc__)
    add = parser.add_argument
    add("model", type=Path, help="the .onnx file")
    add(
        "-o",
        "--output",
        required=True,
        metavar="DIR/NAME",
        help="gives DIR/NAME.h and DIR/libNAME.a; a name that ends in .mlir gives the dialect",
    )
    add("--shared", action="store_true", help="write DIR/libNAME.so, with the system's linker")
    add("--target", action="append", metavar="T", help="as for tazza-compile; may be repeated")
    add(
        "--size",
        type=_parse_size,
        action="append",
        default=[],
        metavar="NAME=N",
        help="compile in a named size, as in batch=1, or an input's shape, as in images=1,3,64,64",
    )
    options = parser.parse_args(arguments)
    if options.output.endswith(".mlir") and (options.shared or options.target):
        parser.error("--shared and --target are for libraries, not for .mlir")
    if len(dict(options.size)) != len(options.size):
        parser.error("--size gives one name twice")
    return options


def main(arguments: Sequence[str]) -> None:
    options = _parse_options(arguments)
    try:
        run, specs = prepare(load(options.model), dict(options.size))
        if options.output.endswith(".mlir"):
            text = run.lower(*specs).text()
            Path(options.output).parent.mkdir(parents=True, exist_ok=True)
            extend.write_file(options.output, text.encode())
        else:
            run.export(options.output, *specs, shared=options.shared, target=options.target)
    except tz.Error as error:
        # Only a node's location tells the user anything here.
        is_at_node = re.match(r"'[^']*' node ", str(error))
        sys.exit(f"error: {error if is_at_node else extend.strip_location(error)}")
    except OSError as error:
        sys.exit(f"error: {error.filename or options.output}: {error.strerror}")


if __name__ == "__main__":
    main(sys.argv[1:])
