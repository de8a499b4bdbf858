import numpy as np
import pytest

from sourcesieve.monitors.errors import ConfigError
from tests.pipeline.reading import read

RNG = np.random.default_rng(0)
N = 5_000
RAGGED = RNG.lognormal(0, 2, 60)
TIMED = {"time": "when", "window": "1d"}


def column(write, values, name="what"):
    return write("in.csv", f"who;{name}\n" + "".join(f"ann;{value}\n" for value in values))


def timed(write, times):
    return write("in.csv", "who,what,when\n" + "".join(f"ann,x,{time}\n" for time in times))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (RNG.choice([1, 2, 3, 4, 5], N, p=[0.1, 0.05, 0.1, 0.25, 0.5]), "number"),
        ([*RNG.integers(1, 6, N), 10**15], "number"),
        (RNG.normal(size=N), "number"),
        (RNG.poisson(20, N), "number"),
        (RNG.lognormal(8, 2, N).astype(int), "number"),
        ([*RNG.normal(size=N), "n/a", "error"], "number"),
        ([""] * N, "number"),
        (RNG.choice([200, 304, 404, 500], N), "category"),
        (RNG.choice(60, N, p=RAGGED / RAGGED.sum()), "category"),
        ([*RNG.choice([0, 1, 2], N, p=[0.01, 0.95, 0.04]), *range(10, 900, 30)], "category"),
        (RNG.poisson(1.5, N) * RNG.geometric(0.3, N) + RNG.poisson(2, N), "number"),
        (RNG.choice(["01", "02", "10"], N), "category"),
        (RNG.choice(["US", "NA", "DE"], N), "category"),
        ([f"p{n}" for n in RNG.integers(3_000, size=N)], "id"),
        (10**18 + RNG.integers(3_000, size=N), "id"),
    ],
)
def test_kinds_are_inferred(write, values, kind):
    assert read(column(write, values)).config.values[0].kind == kind


def test_long_records_still_give_a_sample_that_shows_ids(write):
    write("in.csv", "who,what,text\n" + "".join(f"a,p{n},{'x' * 4_000}\n" for n in range(1_000)))
    assert read("in.csv").config.values[0].kind == "id"


def test_a_name_can_mark_integers_as_ids(write):
    column(write, RNG.integers(3_000, size=N), "product_id")
    assert read("in.csv", values=["product_id"]).config.values[0].kind == "id"


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["1,5", "1.234", "1.234,5", "2,125"], [1.5, 1234, 1234.5, 2.125]),
        (["1.5", "1,234", "1,234.5", "2.125"], [1.5, 1234, 1234.5, 2.125]),
        (["1 234,5", "-0", "1e3", "\u2212\uff12"], [1234.5, 0, 1000, -2]),
    ],
)
def test_the_decimal_mark_follows_from_the_numbers_that_show_it(write, values, numbers):
    assert read(column(write, values)).counts == {("ann", number): 1 for number in numbers}


def test_a_number_that_reads_two_ways_is_not_guessed(write):
    column(write, ["1,234", "7"])
    with pytest.raises(ConfigError, match=r'"1,234".*--decimal'):
        read("in.csv")
    assert ("ann", 1.234) in read("in.csv", input={"decimal": ","}).counts


@pytest.mark.parametrize("times", [["01-09-2018"], ["1/9/18 10:00", "13/9/18 10:00"], ["43344.5"]])
def test_a_time_that_reads_two_ways_is_not_guessed(write, times):
    with pytest.raises(ConfigError, match="--time-format"):
        read(timed(write, times), **TIMED)


def test_one_odd_date_does_not_decide_the_order(write):
    with pytest.raises(ConfigError, match="--time-format"):
        read(timed(write, ["01-09-2018"] * 500 + ["13-09-2018"]), **TIMED)


@pytest.mark.parametrize(
    ("times", "time_format"),
    [
        (["01.09.2018", "13.09.2018"], "day-first"),
        (["9/1/2018", "9/13/2018"], "month-first"),
        (["20180901"], "%Y%m%d"),
        (["201809011405"], "%Y%m%d%H%M"),
        (["2018", "2019"], "%Y"),
        (["1535810700"], None),
    ],
)
def test_a_time_format_that_the_sample_proves_is_used(write, times, time_format):
    result = read(timed(write, times), **TIMED)
    assert (result.config.time_format, result.ledger.used) == (time_format, len(times))


def test_a_missing_date_does_not_turn_the_others_into_epoch_seconds(write):
    assert (
        read(timed(write, ["20180901", "20180902", "NA"]), **TIMED).config.time_format == "%Y%m%d"
    )


@pytest.mark.parametrize(("decimal", "group"), [(".", ","), (",", "."), (",", " "), (".", "'")])
def test_numbers_read_back_however_they_were_grouped(write, decimal, group):
    numbers = np.unique((RNG.choice([-1, 1], 200) * RNG.lognormal(5, 5, 200)).round(2))
    marks = str.maketrans({".": decimal, ",": group})
    written = [f"{number:,.2f}".translate(marks) for number in numbers]
    assert read(column(write, written)).counts == {("ann", number): 1 for number in numbers}


def test_a_suspect_direction_needs_an_order(write):
    with pytest.raises(ConfigError, match="order"):
        read(column(write, ["good", "bad"]), values=[{"name": "what", "suspect": "high"}])
