"""Which instruction Python can report after which."""

import dis
from types import CodeType
from typing import NamedTuple

# Python may pass these without a report.
_SILENT = frozenset(["END_FOR", "END_SEND", "NOP", "NOT_TAKEN", "POP_ITER", "POP_TOP", "RESUME"])
# These leave the frame, or can go to a handler without reporting an exception.
_LEAVING = frozenset(["CLEANUP_THROW", "END_ASYNC_FOR", "RAISE_VARARGS", "RERAISE", "YIELD_VALUE"])


class Node(NamedTuple):
    instruction: dis.Instruction
    # Its own offset, and those of its EXTENDED_ARGs and its caches.
    offsets: range
    # The own offsets of those that can be reported next, or None if any can.
    successors: frozenset[int] | None


def list_nodes(code: CodeType) -> list[Node]:
    everything = [*dis.get_instructions(code)]
    ends = [*(instruction.offset for instruction in everything[1:]), len(code.co_code)]
    pairs = [
        pair for pair in zip(everything, ends, strict=True) if pair[0].opname != "EXTENDED_ARG"
    ]
    starts = [0, *(end for _, end in pairs[:-1])]
    by_start = dict(zip(starts, pairs, strict=True))

    def reach(start: int) -> list[int]:
        reached = []
        while start in by_start:
            instruction, start = by_start[start]
            reached.append(instruction.offset)
            if instruction.opname not in _SILENT:
                break
        return reached

    nodes = []
    for start, (instruction, end) in by_start.items():
        jumps = reach(instruction.argval) if instruction.opcode in dis.hasjrel else []
        successors = None if instruction.opname in _LEAVING else frozenset(reach(end) + jumps)
        nodes.append(Node(instruction, range(start, end, 2), successors))
    return nodes
