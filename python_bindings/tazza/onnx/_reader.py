"""Makes graphs of a model's protobufs, and finds all that it needs and Tazza lacks."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import onnx
from onnx import AttributeProto, defs, helper

import tazza as tz
from tazza.onnx import _contrib
from tazza.onnx import _operators as _operators
from tazza.onnx._files import read_sparse_tensor, read_tensor
from tazza.onnx._graph import Graph, Node, make_graph
from tazza.onnx._registry import NEWEST_OPSET, OLDEST_OPSET, OUTPUT_COUNT, Rule, find_rule
from tazza.onnx._types import CODES, LackError, NodeArg, read_declaration, read_name
from tazza.onnx._values import is_static

# The stubs of `defs.OpSchema` lack most of it.
_Schema: TypeAlias = Any

_MAX_NODES = 200_000
_NEWEST_OPSETS = {domain: last for domain, (_, last) in defs.C.schema_version_map().items()}
_NEWEST_OPSETS[""] = min(NEWEST_OPSET, _NEWEST_OPSETS[""])
_NEWEST_OPSETS[_contrib.DOMAIN] = 1


class _Scope(NamedTuple):
    opsets: Mapping[str, int]
    # The attributes of the call, within a function.
    attributes: Mapping[str, AttributeProto]


def _read_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else read_name(domain)


def _read_opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {_read_domain(opset.domain): opset.version for opset in imports}


@functools.lru_cache(maxsize=256)
def _to_snake_case(name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", name).lower()


@functools.lru_cache(maxsize=1024)
def _find_schema(domain: str, operator: str, opset: int) -> _Schema:
    name = f"{domain}.{operator}" if domain else operator
    # A later opset may have changed the operator, and the `onnx` package could not tell.
    if opset > (newest := _NEWEST_OPSETS.get(domain, opset)):
        subject = f"opset {opset} of {domain!r}" if domain else f"opset {opset}"
        raise LackError(f"{subject} (the newest known is {newest})")
    is_contrib = domain == _contrib.DOMAIN
    if not (operator in _contrib.SCHEMAS if is_contrib else defs.has(operator, domain)):
        raise LackError(f"the operator {name!r}")
    if opset < 1:
        raise tz.InvalidValueError(f"it uses {name!r}, but imports no opset of that domain")
    if is_contrib:
        return _contrib.SCHEMAS[operator]()
    if not defs.has(operator, opset, domain):
        raise LackError(f"the operator {name!r} in opset {opset}, which has no such operator")
    schema = defs.get_schema(operator, opset, domain)
    if not domain and opset < defs.get_schema(operator, max(opset, OLDEST_OPSET)).since_version:
        raise LackError(
            f"{name!r} as it was in opset {opset} (onnx.version_converter can update the model)"
        )
    return schema


def _resolve_attributes(node: onnx.NodeProto, scope: _Scope) -> dict[str, AttributeProto]:
    attributes = {}
    for attribute in node.attribute:
        if not attribute.ref_attr_name:
            attributes[read_name(attribute.name)] = attribute
        elif attribute.ref_attr_name in scope.attributes:
            attributes[read_name(attribute.name)] = scope.attributes[attribute.ref_attr_name]
    return attributes


def _check_counts(node: Node, schema: _Schema) -> None:
    for what, count, least, most in (
        ("inputs", len(node.inputs), schema.min_input, schema.max_input),
        ("outputs", len(node.outputs), schema.min_output, schema.max_output),
    ):
        if not least <= count <= most:
            limit = f"at least {least}" if count < least else f"at most {most}"
            raise tz.InvalidValueError(f"{node.label} has {count} {what}, but takes {limit}")
    for name, formal in zip(node.inputs, schema.inputs, strict=False):
        if not name and formal.option.name == "Single":
            raise tz.InvalidValueError(f"{node.label} leaves out its input {formal.name!r}")


def _name_types(schema: _Schema, count: int) -> tuple[str, ...]:
    names = [x.type_str if x.is_homogeneous else "" for x in schema.inputs]
    return tuple((names + names[-1:] * count)[:count])


def _make_type(value: Any) -> bytes:
    if value is None or type(value) is tuple:
        return b""
    shape = [size if is_static(size) else None for size in value.shape]
    return helper.make_tensor_type_proto(CODES[value.dtype], shape).SerializeToString()


def _expand(domain: str, opsets: Mapping[str, int], call: bytes, inputs: Sequence[Any]) -> Graph:
    """The function by which ONNX defines an operator."""
    opset, node = opsets[domain], onnx.NodeProto.FromString(call)
    schema = _find_schema(domain, node.op_type, opset)
    dependent = schema.has_context_dependent_function
    versions = (
        schema.context_dependent_function_opset_versions
        if dependent
        else schema.function_opset_versions
    )
    version = max((x for x in versions if x <= opset), default=min(versions))
    if dependent:
        types = [*map(_make_type, inputs)]
        body = schema.get_context_dependent_function_with_opset_version(version, call, types)
    else:
        body = schema.get_function_with_opset_version(version)
    function = onnx.FunctionProto.FromString(body)
    if not function.node:
        raise tz.InvalidValueError("ONNX does not define it for these operands and attributes")
    reader = Reader(None, ())
    graph = reader.read_function(function, {x.name: x for x in node.attribute}, node.output, opsets)
    reader.refuse_lacks()
    return graph


class Reader:
    def __init__(self, path: Path | None, functions: Iterable[onnx.FunctionProto]) -> None:
        self._path = path
        self._functions = {(_read_domain(x.domain), x.name, x.overload): x for x in functions}
        self._calls: list[str] = []
        self._lacks: Counter[str] = Counter()
        self._count = 0
        # The graph of each kind of call, and how many nodes it stands for.
        self._bodies: dict[Hashable, tuple[Graph, int]] = {}

    def refuse_lacks(self) -> None:
        if self._lacks:
            lines = (f"\n  {x}" + f" ({n} times)" * (n > 1) for x, n in sorted(self._lacks.items()))
            raise tz.UnsupportedError(f"it needs what Tazza lacks:{''.join(lines)}")

    @contextlib.contextmanager
    def _noting_lacks(self) -> Iterator[None]:
        try:
            yield
        except LackError as lack:
            self._lacks[str(lack)] += 1

    def read_declarations(self, values: Iterable[onnx.ValueInfoProto]) -> list[NodeArg]:
        declarations = []
        for value in values:
            with self._noting_lacks():
                declarations.append(read_declaration(value))
        return declarations

    def read_main_graph(self, model: onnx.ModelProto) -> Graph:
        graph = self._read_graph(model.graph, _Scope(_read_opsets(model.opset_import), {}))
        if not graph.outputs:
            raise tz.InvalidValueError("its graph has no outputs")
        return self._require_closed(graph)

    def read_function(
        self,
        function: onnx.FunctionProto,
        attributes: Mapping[str, AttributeProto],
        results: Sequence[str],
        opsets: Mapping[str, int],
    ) -> Graph:
        """Only with the outputs that have a name among a call's `results`."""
        defaults = {x.name: x for x in function.attribute_proto}
        scope = _Scope({**opsets, **_read_opsets(function.opset_import)}, defaults | {**attributes})
        nodes = self._read_nodes(function.node, scope)
        outputs = tuple(itertools.compress(function.output, results))
        graph = make_graph(tuple(function.input), outputs, {}, nodes)
        return self._require_closed(graph)

    def _require_closed(self, graph: Graph) -> Graph:
        # What was lacking may have held the definition.
        if graph.captures and not self._lacks:
            raise tz.InvalidValueError(f"nothing defines the value {graph.captures[0]!r}")
        return graph

    def _read_graph(self, graph: onnx.GraphProto, scope: _Scope) -> Graph:
        constants = {}
        for tensor in graph.initializer:
            with self._noting_lacks():
                constants[tensor.name] = read_tensor(tensor, self._path)
        for sparse in graph.sparse_initializer:
            with self._noting_lacks():
                constants[sparse.values.name] = read_sparse_tensor(sparse, self._path)
        inputs, outputs = (tuple(x.name for x in values) for values in (graph.input, graph.output))
        return make_graph(inputs, outputs, constants, self._read_nodes(graph.node, scope))

    def _count_nodes(self, count: int) -> None:
        self._count += count
        if self._count > _MAX_NODES:
            raise tz.InvalidValueError(
                f"it has over {_MAX_NODES} nodes, with its functions written out"
            )

    def _read_nodes(self, protos: Sequence[onnx.NodeProto], scope: _Scope) -> list[Node]:
        self._count_nodes(len(protos))
        nodes = []
        for number, proto in enumerate(protos):
            operator = read_name(proto.op_type)
            label = f"{operator!r} node {proto.name or next(filter(None, proto.output), '')!r}"
            nodes.append(Node(operator, label, number, tuple(proto.input), tuple(proto.output)))
            with self._noting_lacks():
                self._define(nodes[-1], proto, scope)
        return nodes

    def _define(self, node: Node, proto: onnx.NodeProto, scope: _Scope) -> None:
        domain, given = _read_domain(proto.domain), _resolve_attributes(proto, scope)
        if function := self._functions.get((domain, node.operator, proto.overload)):
            self._define_call(node, function, given, scope)
            return
        opset = scope.opsets.get(domain, 0)
        schema = _find_schema(domain, node.operator, opset)
        _check_counts(node, schema)
        node.type_names = _name_types(schema, len(node.inputs))
        node.rule = find_rule(domain, node.operator, opset)
        attributes = self._complete_attributes(node, schema, given)
        if node.rule:
            operands = zip(node.inputs, schema.inputs, node.rule.parameters.values(), strict=False)
            for name, formal, parameter in operands:
                if name and not parameter.is_served:
                    self._lacks[f"the input {formal.name!r} of {node.operator!r}"] += 1
            self._bind_attributes(node, node.rule, attributes, scope)
        if schema.has_function or schema.has_context_dependent_function:
            call = onnx.NodeProto(op_type=node.operator, input=node.inputs, output=node.outputs)
            for name, attribute in attributes.items():
                call.attribute.append(attribute)
                call.attribute[-1].name = name
            node.expand = functools.partial(_expand, domain, scope.opsets, call.SerializeToString())
        elif not node.rule:
            raise LackError(f"the operator {f'{domain}.{node.operator}'.lstrip('.')!r}")

    def _define_call(
        self,
        node: Node,
        function: onnx.FunctionProto,
        given: dict[str, AttributeProto],
        scope: _Scope,
    ) -> None:
        name = f"{function.domain}.{function.name}{function.overload and ':'}{function.overload}"
        if name in self._calls:
            raise tz.InvalidValueError(f"the function {name!r} calls itself")
        if len(node.inputs) > len(function.input) or len(node.outputs) > len(function.output):
            raise tz.InvalidValueError(f"{node.label} has more inputs or outputs than its function")
        for key in given.keys() - {
            *function.attribute,
            *(x.name for x in function.attribute_proto),
        }:
            self._lacks[f"the attribute {key!r} of {name!r}"] += 1
        attributes = tuple((key, x.SerializeToString()) for key, x in given.items())
        call = name, attributes, tuple(map(bool, node.outputs)), tuple(scope.opsets.items())
        if call in self._bodies:
            self._count_nodes(self._bodies[call][1])
        else:
            self._calls.append(name)
            before, graph = (
                self._count,
                self.read_function(function, given, node.outputs, scope.opsets),
            )
            self._bodies[call] = graph, self._count - before
            self._calls.pop()
        node.callee = self._bodies[call][0]

    def _complete_attributes(
        self, node: Node, schema: _Schema, given: dict[str, AttributeProto]
    ) -> dict[str, AttributeProto]:
        declared, attributes = schema.attributes, {}
        for name in given.keys() - declared.keys():
            self._lacks[f"the attribute {name!r} of {node.operator!r}"] += 1
        for name, declaration in declared.items():
            if name in given:
                if given[name].type != declaration.type.value:
                    raise tz.InvalidValueError(
                        f"the attribute {name!r} of {node.label} must be {declaration.type.name}"
                    )
                attributes[name] = given[name]
            elif declaration.required:
                raise tz.InvalidValueError(f"{node.label} lacks the attribute {name!r}")
            elif (default := declaration.default_value).type:
                attributes[name] = default
        return attributes

    def _bind_attributes(
        self, node: Node, rule: Rule, attributes: dict[str, AttributeProto], scope: _Scope
    ) -> None:
        for name, attribute in attributes.items():
            if name in rule.idle:
                continue
            with self._noting_lacks():
                if (parameter := rule.parameters.get(_to_snake_case(name))) is None:
                    raise LackError(f"the attribute {name!r} of {node.operator!r}")
                value = self._read_attribute(attribute, scope)
                if parameter.choices and value not in parameter.choices:
                    raise LackError(f"{node.operator!r} with {name} = {value!r}")
                is_keyword = parameter.kind is parameter.kind.KEYWORD_ONLY
                node.attributes[_to_snake_case(name)] = (
                    parameter.convert(value) if is_keyword else value
                )
        if OUTPUT_COUNT in rule.parameters:
            named = [position + 1 for position, name in enumerate(node.outputs) if name]
            node.attributes[OUTPUT_COUNT] = max(named, default=0)

    def _read_attribute(self, attribute: AttributeProto, scope: _Scope) -> Any:
        match attribute.type:
            case AttributeProto.GRAPH:
                graph = self._read_graph(attribute.g, scope)
                declared = self.read_declarations([*attribute.g.input, *attribute.g.output])
                graph.declared = {x.name: x for x in declared}
                return graph
            case AttributeProto.TENSOR:
                return read_tensor(attribute.t, self._path)
            case AttributeProto.SPARSE_TENSOR:
                return read_sparse_tensor(attribute.sparse_tensor, self._path)
            case AttributeProto.STRING:
                return attribute.s.decode(errors="replace")
            case AttributeProto.STRINGS:
                return [text.decode(errors="replace") for text in attribute.strings]
        return helper.get_attribute_value(attribute)
