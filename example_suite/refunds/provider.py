"""The payment provider: what it does with a refund request, and with a repeat."""


class Provider:
    def __init__(self, refunds, ignores_repeats):
        self.refunds = list(refunds)
        self.ignores_repeats = ignores_repeats

    def commit(self, request):
        if not (self.ignores_repeats and request in self.refunds):
            self.refunds.append(request)
