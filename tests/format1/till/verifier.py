def check_paid(case, after):
    assert after["paid"] == case.expected, "wrong amount"
