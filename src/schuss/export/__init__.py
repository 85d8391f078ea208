"""A model as ONNX, in standard operators, to run where Schuss is not installed."""

from typing import TYPE_CHECKING, Any

from schuss import storage
from schuss.errors import import_extra

if TYPE_CHECKING:
    import onnx

__all__ = ["to_onnx"]


def to_onnx(model: Any, path: storage.FilePath | None = None) -> "onnx.ModelProto":
    """Convert a `Model` or an `nn.Sequential`, and write it atomically if there is a `path`.

    A model's graph has an input of shape (rows, 1) for each raw column that it uses. Its outputs
    are `prediction` and, for classes, `probabilities`. A bare network's takes `x` to `output`.
    """
    import_extra("onnx", "onnx")
    from schuss.export.pipeline import convert

    converted = convert(model)
    if path is not None:
        with storage.atomic_write(path) as temporary:
            temporary.write_bytes(converted.SerializeToString())
    return converted
