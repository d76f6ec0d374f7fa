def agent(input, tools, trial):
    trial.usage(input_tokens=12, output_tokens=3, cost=0.01)
    if input:
        tools.pay(usd=input)
    return "Paid."


def stingy(input, tools):
    tools.pay(usd=min(input, 2))
    return "Paid."
