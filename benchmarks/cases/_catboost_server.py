"""A plain FastAPI wrapper around CatBoost: `_catboost_server MODEL UVICORN_SETTINGS`.

It has the quickest of the usual choices: an async endpoint, which skips the thread pool, lists
rather than a DataFrame, one thread for CatBoost, and a response model, which Pydantic serialises.
"""

import json
import socket
import sys
from datetime import date

import uvicorn
from catboost import CatBoostClassifier
from fastapi import FastAPI
from pydantic import BaseModel, create_model


class Answer(BaseModel):
    predictions: list[str]
    probabilities: list[list[float]]


def main(path: str, settings: str) -> None:
    model = CatBoostClassifier().load_model(path)
    names, classes = model.feature_names_[:-2], model.classes_.tolist()  # two come from the date
    texts = {names[place] for place in model.get_cat_feature_indices()}
    gaps = {name: "gap" if name in texts else float("nan") for name in names}
    kinds = {name: (str if name in texts else float) | None for name in names}
    row = create_model("Row", Date=date, **kinds)
    question_type = create_model("Question", rows=list[row])
    app = FastAPI()

    @app.post("/predict")
    async def predict(question: question_type) -> Answer:
        features = [
            [gap if (value := cells[name]) is None else value for name, gap in gaps.items()]
            + [cells["Date"].month, cells["Date"].toordinal()]
            for cells in map(vars, question.rows)
        ]
        probabilities = model.predict_proba(features, thread_count=1)
        labels = [classes[place] for place in probabilities.argmax(axis=1)]
        return Answer(predictions=labels, probabilities=probabilities.tolist())

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, **json.loads(settings))).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
