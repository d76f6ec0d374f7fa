import os

from pytest_sealed_eval import tool


class World:
    def __init__(self, fixture):
        self.db = {"orders": {f"o{n}": {"paid": 1, "note": "n" * 200} for n in range(100)}, "for": fixture}
        if token := os.environ.get("SHOP_TOKEN"):
            self.db["token"] = token

    @tool
    def pay(self, id):
        self.db["orders"][id] = {"note": "paid", "paid": 1.0}

    def state(self):
        return self.db
