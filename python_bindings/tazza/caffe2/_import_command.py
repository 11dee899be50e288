"""`python -m tazza.caffe2 import`, which converts a net to the tazza dialect."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import tazza as tz
from tazza.caffe2._aliases import Blobs
from tazza.caffe2._errors import RefusalError, blame, get_reason
from tazza.caffe2._instances import Instance, Read, instantiate, require_supported
from tazza.caffe2._net_files import load_net
from tazza.caffe2._tracing import TracedBlobs
from tazza.caffe2._values import DATA_TYPES, STRING, Int8Tensor, Value, describe, is_tensor
from tazza.caffe2._workspace import Workspace
from tazza.caffe2.proto.caffe2_pb2 import NetDef
from tazza.extend import write_file


def _parse_input(text: str) -> tuple[str, tz.Spec]:
    blob, _, description = text.rpartition("=")
    sizes, _, dtype = description.partition(":")
    names = [known.name for known in DATA_TYPES if known != STRING]
    if not blob or not re.fullmatch(r"(\w+(,\w+)*)?", sizes, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form data=n,3,224,224:float32")
    if re.search(r"\dx\d", sizes):
        raise argparse.ArgumentTypeError(f"the sizes in {text!r} must be separated by commas")
    if dtype and dtype not in names:
        raise argparse.ArgumentTypeError(f"{dtype!r} is not one of {', '.join(names)}")
    shape = [int(size) if size.isdigit() else size for size in sizes.split(",") if size]
    return blob, tz.Spec(shape, dtype or "float32")


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tazza.caffe2 import", description="Converts a Caffe2 net to MLIR."
    )
    parser.add_argument("net", type=Path, help="a NetDef, in binary or text form")
    parser.add_argument("-o", "--output", type=Path, help="the .mlir file (default: stdout)")
    parser.add_argument(
        "--input",
        type=_parse_input,
        action="append",
        default=[],
        metavar="BLOB=SIZES[:DTYPE]",
        help="an argument, such as data=n,3,224,224:float32; a named size is dynamic",
    )
    parser.add_argument(
        "--init", type=Path, metavar="NET", help="a net to run first; its blobs become constants"
    )
    parser.add_argument(
        "--result",
        action="append",
        metavar="BLOB",
        help="a result (default: the net's external outputs, or else the blobs that nothing reads)",
    )
    return parser


def _find_results(net: NetDef) -> list[str]:
    unread: dict[str, None] = {}
    for op in net.op:
        for blob in op.input:
            unread.pop(blob, None)
        unread.update(dict.fromkeys(op.output))
    return [*(net.external_output or unread)]


def _check_blobs(
    instances: Sequence[Instance], inputs: Sequence[str], constants: Sequence[str]
) -> None:
    known = {*inputs, *constants}
    missing: dict[str, None] = {}
    for instance in instances:
        missing.update({blob: None for blob, _ in instance.reads if blob not in known})
        known.update(instance.outputs)
    if missing:
        raise RefusalError(f"give --input, or a value in the init net, for: {', '.join(missing)}")
    read = {blob for instance in instances for blob, _ in instance.reads}
    for i, blob in enumerate(inputs):
        if blob not in read:
            raise RefusalError(f"the net does not read the input {blob!r}")
        if blob in inputs[:i]:
            raise RefusalError(f"the input {blob!r} is given twice")


def _apply(blobs: TracedBlobs, instance: Instance) -> None:
    try:
        if instance.kernel.is_random and instance.seed is None:
            raise RefusalError("a random fill in a module needs a random_seed")
        blobs.apply(instance, **({} if instance.seed is None else {"seed": instance.seed}))
    except tz.Error as error:
        raise blame(instance.label, error) from None


def convert(
    net: NetDef,
    inputs: Sequence[tuple[str, tz.Spec]],
    constants: Blobs,
    results: Sequence[str],
) -> str:
    """The text of a module with one function, after a comment that names its blobs."""
    instances, arguments = instantiate(net), [blob for blob, _ in inputs]
    _check_blobs(instances, arguments, [*constants])
    labels: list[str] = []

    def function(blob: dict[str, Value]) -> list[Value]:
        blobs = TracedBlobs({}, constants, constants.aliases)
        for name, value in blob.items():
            blobs.feed(name, value)
        for instance in instances:
            _apply(blobs, instance)
        returned = []
        for name in results:
            if name not in blobs:
                raise RefusalError(f"the net has no blob {name!r} to return")
            returned.append(value := blobs.read(Read(name)))
            if isinstance(value, Int8Tensor):
                labels.extend(f"{name}.{part}" for part in value._fields)
            elif is_tensor(value):
                labels.append(name)
            else:
                raise RefusalError(f"cannot return {name!r}, which holds {describe(value)}")
        return returned

    function.__name__ = re.sub(r"\W", "_", net.name, flags=re.ASCII)
    text = tz.jit(function).lower(dict(inputs)).text("tazza")
    return f"// Arguments: {arguments}\n// Results: {labels}\n{text}"


def _run(options: argparse.Namespace) -> None:
    net = load_net(options.net)
    init = load_net(options.init) if options.init else NetDef()
    require_supported([*init.op, *net.op])
    workspace = Workspace()
    workspace.run(init)
    text = convert(net, options.input, workspace.values, options.result or _find_results(net))
    if options.output in (None, Path("-")):
        sys.stdout.write(text)
    else:
        write_file(options.output, text.encode())


def main(arguments: Sequence[str]) -> None:
    try:
        _run(_make_parser().parse_args(arguments))
    except tz.Error as error:
        sys.exit(f"error: {get_reason(error)}")
    except OSError as error:
        sys.exit(f"error: {error.filename or 'the output'}: {error.strerror}")
