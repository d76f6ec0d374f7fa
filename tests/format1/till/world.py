from pytest_sealed_eval import tool


class Till:
    def __init__(self, fixture):
        self.paid = []

    @tool
    def pay(self, usd: int):
        self.paid.append(usd)

    def state(self):
        return {"paid": self.paid}
