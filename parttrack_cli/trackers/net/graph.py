"""One ONNX file, run by ONNX Runtime on one thread, so that it forks safely and repeats its results."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parttrack_cli import config
from parttrack_cli.errors import InputError

with config.environment(ORT_DISABLE_TELEMETRY="1"):  # or it would report its use to Microsoft
    import onnxruntime

Tensor = NDArray[np.float32]
FATAL = 4  # the log level at which ONNX Runtime is silent; its errors reach us as exceptions


class Graph:
    """A loaded file. `shapes` has those of its inputs and then its outputs, without the batch axis."""

    def __init__(self, path: Path, content: bytes) -> None:
        self.path, self.content = path, content
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, FATAL
        try:
            self._session = onnxruntime.InferenceSession(
                content, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # its exceptions have no common class
            raise InputError(f"{path} is damaged, or is no ONNX model; get the file again") from error
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self._input_names = [port.name for port in inputs]
        self.shapes = tuple(tuple(port.shape[1:]) for port in (*inputs, *outputs))

    def __reduce__(self) -> tuple[Any, ...]:
        return shared_graph, (self.path, self.content)

    def run(self, *inputs: Tensor) -> list[Tensor]:
        """Return the outputs for these inputs. Both are in the file's order."""
        try:
            outputs = self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))
        except Exception as error:
            raise InputError(f"{self.path} does not run: {' '.join(str(error).split())}") from error
        if not all(np.isfinite(output).all() for output in outputs):
            raise InputError(f"{self.path} is damaged, for its results are not finite; get the file again")
        return outputs


@functools.lru_cache(8)
def shared_graph(path: Path, content: bytes) -> Graph:
    """Return the process's one graph for a file's content. `path` names it in messages."""
    return Graph(path, content)
