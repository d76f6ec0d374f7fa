import json
import os


def check_and_spoil(before, after, reference):
    is_right = after == reference
    for state in (before, after, reference):
        state["orders"]["o99"].pop("note")
        state["for"].append("spoiled")
    return is_right


def check_exact(case, before, after):
    assert after["for"] == before["for"] == [case.id]
    assert after.get("token") == os.environ.get("SHOP_TOKEN")
    assert json.dumps(before["orders"]["o99"]) == json.dumps({"paid": 1, "note": "n" * 200})
    assert json.dumps(after["orders"][case.id]) == '{"note": "paid", "paid": 1.0}'
