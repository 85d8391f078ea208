"""`schuss export`."""

import schuss
from schuss.cli import files, options
from schuss.cli.output import say, show
from schuss.cli.results import COLUMNS_SHOWN
from schuss.text import printable


def add_arguments(parser: options.Parser) -> None:
    options.saved_model(parser)
    text = "the file to write, such as model.onnx"
    parser.add_argument("--out", metavar="FILE", required=True, help=text)


def run(model: str, out: str) -> None:
    loaded = schuss.load(model)
    files.check_outputs([out], [model], {})
    graph = schuss.export.to_onnx(loaded, out).graph

    from onnx import TensorProto

    for title, tensors in {"Inputs": graph.input, "Outputs": graph.output}.items():
        show(title)
        shown = tensors[:COLUMNS_SHOWN]
        width = max(len(printable(tensor.name)) for tensor in shown)  # never cut: callers need it
        for tensor in shown:
            kind = tensor.type.tensor_type
            shape = ", ".join(size.dim_param or str(size.dim_value) for size in kind.shape.dim)
            typed = f"{TensorProto.DataType.Name(kind.elem_type).lower()} ({shape})"
            show(f"  {printable(tensor.name):<{width}}  {typed}  {tensor.doc_string}".rstrip())
        if len(tensors) > len(shown):
            show(f"  and {len(tensors) - len(shown):,} more")
    say(f"Saved the graph as {out}")
