"""Tazza as an `onnx.backend`. The module itself serves as one, too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import tazza as tz
from tazza.onnx._session import InferenceSession, get_available_providers


def _name_provider(device: str) -> tuple[str, dict[str, str]]:
    kind, _, ordinal = device.partition(":")
    return f"{kind.upper()}ExecutionProvider", {"device_id": ordinal} if ordinal else {}


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs in a list or a dict, or just one array. Outputs also go by name."""
        if not isinstance(inputs, Mapping):
            names = [x.name for x in self._session.get_inputs()]
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            # The session names any that are too many or too few.
            names += [f"number {i + 1}" for i in range(len(names), len(listed))]
            inputs = dict(zip(names, listed, strict=False))
        outputs = base.namedtupledict("Outputs", [x.name for x in self._session.get_outputs()])
        return outputs(*self._session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        return BackendRep(InferenceSession(model, providers=[_name_provider(device)]))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, by default in the newest opset, or else in `opset_version`."""
        if not isinstance(inputs, Mapping):
            names = [*filter(None, node.input)]
            if len(inputs) != len(names):
                raise tz.InvalidValueError(f"the node takes {names}, not {len(inputs)} arrays")
            inputs = dict(zip(names, map(np.asarray, inputs), strict=True))
        declare = helper.make_empty_tensor_value_info
        outputs = [*map(declare, filter(None, node.output))]
        graph = helper.make_graph([node], "node", [*map(declare, inputs)], outputs)
        is_known = onnx.defs.has(node.op_type, node.domain)
        newest = onnx.defs.get_schema(node.op_type, node.domain).since_version if is_known else 1
        opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", newest))
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device).run(inputs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return _name_provider(device)[0] in get_available_providers()


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
