"""Use an installed Schuss: `use_installed.py PENGUINS [EXTRA]`. See .ci/packages."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np

SCHUSS = Path(sys.executable).with_name("schuss")
PENGUINS, MODEL = sys.argv[1], "penguins.schuss"
LOOPBACK = r"http://127\.0\.0\.1:\d+"


def run(*words, status=0):
    result = subprocess.run([SCHUSS, *words], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def main_job():
    run("train", PENGUINS, "--target", "species", "--out", MODEL, "--report", "report.html")
    assert json.loads(run("evaluate", MODEL, PENGUINS, "--json").stdout)["accuracy"] > 0.95
    assert len(run("predict", MODEL, PENGUINS).stdout.splitlines()) == 345
    assert "[onnx]" in run("export", MODEL, "--out", "penguins.onnx", status=2).stderr


def tune():
    run("tune", PENGUINS, "--target", "sex", "--trials", "2", "--out", "tuned.schuss")


def tensorboard():
    from schuss import nn

    net = nn.Sequential([nn.Dense(1)])
    net.compile("sgd", "mse")
    net.fit(np.eye(4), np.ones(4), verbose=0, callbacks=[nn.callbacks.TensorBoard("logs")])
    assert list(Path("logs").rglob("events.*"))


def serve():
    command = [SCHUSS, "serve", MODEL, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(LOOPBACK, line)))
            names = Path(PENGUINS).read_text().splitlines()[0].split(",")
            body = json.dumps({"rows": [dict.fromkeys(names)]}).encode()
            request = Request(f"{url}/predict", body, {"Content-Type": "application/json"})
            assert len(json.load(urlopen(request))["predictions"]) == 1
            for page in ("", "health", "metrics", "drift", "openapi.json"):
                assert urlopen(f"{url}/{page}").status == 200
        finally:
            server.terminate()


def onnx():
    import onnx

    run("export", MODEL, "--out", "penguins.onnx")
    onnx.checker.check_model("penguins.onnx", full_check=True)


def cluster():
    linear = ("--model", "linear", "--out", "mass.schuss")
    run("train", PENGUINS, "--target", "body_mass_g", *linear, "--cluster", "local")


def rl():
    import schuss.rl

    schuss.rl.train("CartPole-v1", steps=1500).save("agent.schuss")


globals()[sys.argv[2] if len(sys.argv) > 2 else "main_job"]()
