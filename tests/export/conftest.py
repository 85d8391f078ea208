import numpy as np
import pytest

from schuss.export import to_onnx

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


class Exported:
    """A model's graph in ONNX Runtime."""

    def __init__(self, model):
        self.model, self.proto = model, to_onnx(model)
        onnx.checker.check_model(self.proto, full_check=True)
        assert {each.domain for each in self.proto.opset_import} <= {"", "ai.onnx.ml"}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.session = onnxruntime.InferenceSession(self.proto.SerializeToString(), options)
        self.inputs = {each.name: each.type for each in self.session.get_inputs()}

    def run(self, columns):
        """From lists of plain values, in which None is a gap."""
        feed = {}
        for name, kind in self.inputs.items():
            if kind == "tensor(string)":
                cells = np.array(["" if c is None else str(c) for c in columns[name]], object)
            else:
                cells = np.array(list(columns[name]), np.float64)
            feed[name] = cells[:, None]
        return self.session.run(None, feed)

    def check(self, frame):
        """Assert that the graph answers as the model does."""
        outputs, expected = self.run(frame), self.model.predict(frame)
        assert outputs[0].shape == expected.shape
        if self.model.classes is None:
            np.testing.assert_allclose(outputs[0], expected, rtol=1e-4, atol=1e-5)
            return
        probabilities = self.model.predict_proba(frame)
        np.testing.assert_allclose(outputs[1], probabilities, rtol=1e-4, atol=1e-5)
        assert outputs[0].tolist() == expected.tolist()


@pytest.fixture(scope="session")
def exported():
    return Exported
