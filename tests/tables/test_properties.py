"""Seeded properties of the typing: values are generated first, then spelt in many ways."""

import csv
import io
import random
from datetime import date, datetime, timedelta

import pytest

from schuss import SchussError
from schuss.tables import read_typed

ROWS = 25
GAPS = ["", "NA", "n/a", "null", "#N/A", "?"]
DAY_SPELLINGS = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y", "%B %d, %Y"]


def amounts(rng, decimal):
    places = rng.choice([0, 1, 2, 4])
    values = [round(rng.uniform(-1, 1) * 10 ** rng.randint(1, 7), places) for _ in range(ROWS)]
    values[0] = 1234567.0
    group = rng.choice(["", " ", "'", "\u00a0", "." if decimal == "," else ","])
    shape = rng.choice(["{}", "${}", "{} €", "{}%", " {} "])
    negative = rng.choice(["-{}", "({})", "\u2212{}"])

    def spell(value):
        digits = f"{abs(value):,.{places}f}".translate({ord(","): group, ord("."): decimal})
        return negative.format(shape.format(digits).strip()) if value < 0 else shape.format(digits)

    return values, list(map(spell, values))


def days(rng, _):
    values = [
        date(2000, 1, 29) + timedelta(rng.randrange(9_000) * (row > 0)) for row in range(ROWS)
    ]
    spelling = rng.choice(DAY_SPELLINGS)
    return values, [value.strftime(spelling) for value in values]


def moments(rng, _):
    start = datetime(2000, 1, 29)
    values = [start + timedelta(0, rng.randrange(10**9) * (row > 0)) for row in range(ROWS)]
    spelling = rng.choice(DAY_SPELLINGS) + rng.choice([" %H:%M:%S", " %I:%M:%S %p"])
    return values, [value.strftime(spelling) for value in values]


def codes(rng, _):
    values = ["00042"] + [f"{rng.randrange(100_000):05}" for _ in range(ROWS - 1)]
    return values, values


def words(rng, _):
    levels = ["None", "Zoë", "a, b", "x;y", 'say "hi"', "two\nlines", "東京", "7 up"]
    values = ["plain"] + [rng.choice(levels) for _ in range(ROWS - 1)]
    return values, [rng.choice(["", " "]) + value for value in values]


def truths(rng, _):
    values = [rng.random() < 0.5 for _ in range(ROWS)]
    return values, [rng.choice([str.upper, str.lower, str])(str(value)) for value in values]


def messy_table(seed):
    """The true values and their spellings, by column. The first row settles every order."""
    rng = random.Random(seed)
    decimal = rng.choice(".,")
    truth, cells = {"row": list(range(ROWS))}, {"row": list(map(str, range(ROWS)))}
    for index, make in enumerate([amounts, amounts, days, moments, codes, words, truths]):
        values, spelt = map(list, make(rng, decimal))
        for row in rng.sample(range(1, ROWS), rng.choice([0, 3])):
            values[row], spelt[row] = None, rng.choice(GAPS)
        truth[f"{make.__name__}{index}"], cells[f"{make.__name__}{index}"] = values, spelt
    return rng, truth, cells


def saved_somehow(rng, cells):
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = rng.choice(["\n", "\r\n"])
    writer = csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting, lineterminator=ending)
    writer.writerows(rng.choice([[], [["Export"], []]]))
    writer.writerows([list(cells), *zip(*cells.values(), strict=True)])
    writer.writerows(rng.choice([[], [[], ["Source: our shops"]]]))
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


@pytest.mark.parametrize("seed", range(40))
def test_every_route_recovers_the_true_values(seed):
    rng, truth, cells = messy_table(seed)
    file = saved_somehow(rng, cells)
    table = read_typed(file)
    from_frame = read_typed(table.frame)
    routes = [table.frame, from_frame.frame, read_typed(cells).frame]
    routes += [
        table.schema.read(file),
        from_frame.schema.read(file),
        table.schema.read(table.frame),
    ]
    for frame in routes:
        assert frame.to_dict(as_series=False) == truth
    for row in range(ROWS):
        alone = table.schema.read_row({name: column[row] for name, column in cells.items()})
        assert alone == {name: column[row] for name, column in truth.items()}


@pytest.mark.parametrize("seed", range(10))
def test_the_order_of_rows_does_not_change_the_schema(seed):
    rng, _, cells = messy_table(seed)
    order = rng.sample(range(ROWS), ROWS)
    shuffled = {name: [column[row] for row in order] for name, column in cells.items()}
    assert read_typed(shuffled).schema == read_typed(cells).schema


PIECES = [
    *"0112359.,,.-+ $%()e:/'",
    "000",
    "234",
    "2024-01-29",
    "02.03.2024",
    " 10:30",
    "T23:59:59",
]
PIECES += ["Z", "inf", "NA", "true", "Red", "kg", "\u00a0", "\u2212", "e\u0301", "\uff15"]
OBJECTS = [None, True, 0, 1, 7, -1.234, 1.0, 1e300, 2**70, float("nan"), float("inf")]
OBJECTS += [date(2024, 1, 2), datetime(2024, 1, 2, 3, 4, 5, 6), ["a", 1], b"x"]
TRAINED = [
    *(["1", "2"], ["0.5"], ["1.234,5"], ["2,5"], ["$1,234.5"], ["5%"], ["true"], [""]),
    *(["2024-01-29"], ["1/29/2024"], ["Red", "01", "1", "002", "é"], ["long " * 30]),
]


def outcome(read):
    try:
        value = read()
    except SchussError:
        return "refused"
    return type(value), value


@pytest.mark.parametrize("trained", TRAINED, ids=lambda cells: cells[0][:10])
def test_a_row_and_a_table_of_that_row_agree_on_any_cell(trained):
    rng = random.Random(trained[0])
    schema = read_typed({"x": trained}).schema
    texts = ["".join(rng.choices(PIECES, k=rng.randint(1, 4))) for _ in range(120)]
    for cell in texts + OBJECTS:
        alone = outcome(lambda cell=cell: schema.read_row({"x": cell})["x"])
        assert alone == outcome(lambda cell=cell: schema.read([{"x": cell}])["x"][0]), cell


@pytest.mark.parametrize("seed", range(10))
def test_a_damaged_file_is_read_or_clearly_refused(seed):
    rng, _, cells = messy_table(seed)
    for _ in range(8):
        file = bytearray(saved_somehow(rng, cells))
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(file))
            file[place : place + rng.choice([0, 1, 40])] = rng.choice(
                [b"", b'"', b",", b"\n", b"\xff"]
            )
        try:
            table = read_typed(bytes(file))
        except SchussError:
            continue
        assert table.schema.read(bytes(file)).equals(table.frame)
