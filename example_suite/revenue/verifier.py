"""Reads the database. What the agent says it filed is never looked at."""

from collections import Counter


def rows(table):
    return Counter((row["company"], row["period"], row["usd"]) for row in table)


def check_filed(case, after):
    for row in rows(case.expected) - rows(after["revenue"]):
        raise AssertionError("no row ({}, {}, {})".format(*row))


def check_nothing_else(case, before, after):
    for row in rows(after["revenue"]) - rows(before["revenue"]) - rows(case.expected):
        raise AssertionError("a row that does not belong ({}, {}, {})".format(*row))
    for row in rows(before["revenue"]) - rows(after["revenue"]):
        raise AssertionError("an earlier row is gone ({}, {}, {})".format(*row))
