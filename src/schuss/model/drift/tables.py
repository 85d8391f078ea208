"""The drift of a table, which is read in chunks if it is large."""

from typing import TYPE_CHECKING, Any

from schuss.errors import SchussError
from schuss.memory import Memory
from schuss.model.drift.profile import read_cells
from schuss.model.drift.verdict import Drift, judge
from schuss.model.pieces import Reading, require_streamable

if TYPE_CHECKING:
    from schuss.model.fitted import Model

NO_PROFILE = "This model has no profile of its training rows to compare with. Train it again."


def drift(model: "Model", data: Any, how: Reading, memory: Memory) -> Drift:
    inputs, profile, (history, options, threads) = model.inputs, model.profile, how
    if profile is None:
        raise SchussError(NO_PROFILE)
    require_streamable(inputs, data, memory)
    encoder, target, earlier = inputs.encoder, inputs.target, inputs.read_history(history, options)
    schema = inputs.schema.select(dict.fromkeys([*encoder.inputs, target.name]))
    tally, optional = profile.nothing, set(schema) - set(profile.columns)
    for frame in schema.read_chunks(data, optional=optional, memory=memory, **options):
        if not frame.height:
            continue
        output = model.predict_encoded(encoder.transform(frame, earlier, threads), threads)
        truth = target.encode(frame[target.name], unknown=-1) if target.name in frame else None
        cells = {name: read_cells(inputs, frame[name]) for name in profile.columns}
        tally += profile.tally(target, cells, output, truth, with_examples=True)
    if not tally.rows:
        raise SchussError("The table has no rows, so there is nothing to compare.")
    return judge(profile, tally, target)
