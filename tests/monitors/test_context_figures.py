from sourcesieve.monitors.context_figures import context_figures
from tests.monitors.scenes import job
from tests.monitors.tables import count_table

SOURCES = ["a", "b", "fake", "a", "b", "fake", "a"]
PRODUCTS = ["pen", "pen", "pen", "cup", "cup", "hat", None]


def figures(kind, x, flagged=("fake",)):
    table = context_figures(count_table(SOURCES, PRODUCTS, x=x), flagged, job(kind, context="p"))
    return [tuple(row.values()) for row in table.drop_columns("column").to_pylist()]


def test_the_most_boosted_mean_comes_first():
    assert figures("number", [1, 3, 5, 4, None, 5, 1]) == [
        ("pen", 3, 1, "mean", 3, 2),
        ("hat", 1, 1, "mean", 5, None),
        ("cup", 2, 0, "mean", 4, 4),
    ]


def test_categories_give_the_share_that_was_inflated():
    pen, hat, cup = figures("category", ["no", "no", "yes", "no", "no", "yes", "no"])
    assert pen == ("pen", 3, 1, "share of yes", 1 / 3, 0)
    assert hat == ("hat", 1, 1, "share of yes", 1, None)
    assert cup == ("cup", 2, 0, "share of no", 1, 1)


def test_without_flags_nothing_moves():
    assert all(row[-1] == row[-2] for row in figures("number", range(7), flagged=()))
