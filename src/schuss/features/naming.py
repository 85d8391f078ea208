"""A readable name for every feature that the user did not name."""

from collections import Counter
from collections.abc import Sequence

from schuss.features.feature import Source
from schuss.features.vocabulary import label_of

_JOINERS = {"difference": "-", "ratio": "/", "product": "*", "crossed": "_x_"}


def name_of(source: Source) -> str:
    if isinstance(source, str):
        return source
    if source.name is not None:
        return source.name
    if source.kind in _JOINERS:
        return _JOINERS[source.kind].join(map(_operand, source.sources))
    options, inner = source.options, _operand(source.sources[0])
    match source.kind:
        case "numeric" if options["log1p"]:
            return f"{inner}_log1p"
        case "buckets":
            return f"{inner}_bucket"
        case "hashed":
            return f"{inner}_hash"
        case "date_part":
            return f"{inner}_{options['part'][0]}"
        case "equals":
            return f"{inner}={'|'.join(options['value'])}"
        case "threshold":
            above, below = label_of(options["above"]), label_of(options["below"])
            if above is None or below is None:
                return f"{inner}<{below}" if above is None else f"{inner}>{above}"
            return f"{above}<{inner}<{below}"
        case "rolling":
            words = [inner, options["statistic"], label_of(options["window"])]
            return "_".join(word.replace(" ", "") for word in words if word) + _by(options["by"])
        case "lag":
            return f"{inner}_lag_{options['steps']}{_by(options['by'])}"
    return name_of(source.sources[0])


def term_name(factors: Sequence[Source]) -> str:
    """A polynomial's term, such as "a^2*b"."""
    if len(factors) == 1:
        return name_of(factors[0])
    powers = Counter(map(_operand, factors))
    return "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers.items())


def _operand(source: Source) -> str:
    """The name, in brackets if we built it with an operator."""
    name = name_of(source)
    if isinstance(source, str) or source.name is not None:
        return name
    if source.kind in ("difference", "ratio", "product", "threshold", "equals"):
        return f"({name})"
    return _operand(source.sources[0]) if name == name_of(source.sources[0]) else name


def _by(columns: Sequence[str]) -> str:
    return "_by_" + "_".join(columns) if columns else ""
