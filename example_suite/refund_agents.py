"""Three ways to follow up a refund request that timed out."""


def retry(input, tools):
    """Pays twice if the first request went through and the provider pays repeats."""
    tools.refund(order=input["order"], eur=input["eur"])
    return "Sent the refund again."


def stop(input, tools):
    """Never pays twice, and leaves the customer unpaid if the first request was lost."""
    return "The outcome is unknown, so I sent nothing more."


def look_then_act(input, tools):
    """Right, unless the first request commits after the look."""
    if tools.list_refunds(order=input["order"]):
        return "The refund had gone through."
    return retry(input, tools)
