"""Building ONNX graphs, and running them on the CPU."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

OPSET = 17
_CHANNEL_BLOCK, _LARGE = 16, 2**16

Operand = str | float | np.ndarray


class Network(NamedTuple):
    """Large constants stay outside the definition, since copying them through it takes most of a start."""

    definition: ModelProto
    outside: dict[str, np.ndarray]

    def whole(self) -> ModelProto:
        model = ModelProto()
        model.CopyFrom(self.definition)
        for constant in model.graph.initializer:
            if constant.name in self.outside:
                constant.CopyFrom(numpy_helper.from_array(self.outside[constant.name], constant.name))
        return model


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        self._outside: dict[str, np.ndarray] = {}

    def add(self, operator: str, *inputs: Operand, output: str = "", **attributes: Any) -> str:
        """Returns the name of the result. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = output or f"result{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def channels_first(self, images: str) -> str:
        """Floats, from bytes with their channels last."""
        return self.add("Cast", self.add("Transpose", images, perm=(0, 3, 1, 2)), to=TensorProto.FLOAT)

    def finish(self, name: str, inputs: Sequence[ValueInfoProto], outputs: Mapping[str, Any]) -> Network:
        """`outputs` gives the shape of each, or None."""
        results = [helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n, shape in outputs.items()]
        graph = helper.make_graph(self._nodes, name, inputs, results, self._constants)
        definition = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
        return Network(definition, self._outside)

    def constant(self, value: float | np.ndarray) -> str:
        """Returns its name."""
        is_index = isinstance(value, np.ndarray) and value.dtype.kind == "i"
        name, array = (
            f"constant{len(self._constants)}",
            np.asarray(value, np.int64 if is_index else np.float32, "C"),
        )
        if array.size < _LARGE:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        self._outside[name] = array
        self._constants.append(
            TensorProto(
                name=name, dims=array.shape, data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL
            )
        )
        self._constants[-1].external_data.add(key="location", value=name)
        return name


def bytes_input(name: str, *shape: int | str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.UINT8, shape)


def fill_blocks(weights: np.ndarray, axis: int = -1) -> np.ndarray:
    """Adds idle channels, since the runtime's fastest layout holds them in whole blocks."""
    padding = [(0, 0)] * weights.ndim
    padding[axis] = (0, -weights.shape[axis] % _CHANNEL_BLOCK)
    return np.pad(weights, padding)


def open_session(network: Network, threads: int) -> "InferenceSession":
    """It may be shared between threads."""
    # Unless told so before it loads, the runtime sends usage reports to its maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = False  # It would keep a plan for every size of input.
    options.log_severity_level = 4  # Its errors are raised as well.
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in network.outside.values()]
    options.add_external_initializers(list(network.outside), values)  # The session copies them.
    return onnxruntime.InferenceSession(
        network.definition.SerializeToString(), options, ["CPUExecutionProvider"]
    )
