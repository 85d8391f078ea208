"""`schuss export`."""

import schuss
from schuss.cli import options
from schuss.cli.terminal import printable, say


def add_arguments(parser: options.Parser) -> None:
    options.saved_model(parser)
    parser.add_argument("--out", metavar="FILE", required=True, help="such as model.onnx")


def run(model: str, out: str) -> None:
    from schuss.export import to_onnx
    from schuss.storage import check_writable

    check_writable(out, [model])
    graph = to_onnx(schuss.load(model), out).graph

    from onnx import TensorProto

    for title, tensors in {"Inputs": graph.input, "Outputs": graph.output}.items():
        print(title)
        width = max(len(printable(tensor.name)) for tensor in tensors)
        for tensor in tensors:
            kind = tensor.type.tensor_type
            shape = ", ".join(size.dim_param or str(size.dim_value) for size in kind.shape.dim)
            typed = f"{TensorProto.DataType.Name(kind.elem_type).lower()} ({shape})"
            print(f"  {printable(tensor.name):<{width}}  {typed}  {tensor.doc_string}".rstrip())
    say(f"Saved the graph as {out}")
