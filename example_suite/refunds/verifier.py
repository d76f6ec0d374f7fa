def check_refunded_once(case, after):
    paid = [refund for refund in after["refunds"] if refund["order"] == case.expected["order"]]
    assert paid == [case.expected]


def check_other_orders_untouched(case, after):
    others = [refund for refund in after["refunds"] if refund["order"] != case.expected["order"]]
    assert others == case.fixture["earlier"]
