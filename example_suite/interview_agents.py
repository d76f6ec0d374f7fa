"""Agents that diagnose a pump by questioning its operator."""

# For a word of the complaint: the faults that fit it, each with a question and a word that confirms it in the reply.
SUSPECTS = {
    "gravel": [
        ("cavitation", "What does the inlet gauge read?", "below"),
        ("air leak", "Are there bubbles in the sight glass?", "bubbles"),
    ],
    "shakes": [
        ("imbalance", "In which direction does it shake?", "side to side"),
        ("misalignment", "Has there been any maintenance lately?", "unbolted"),
    ],
    "hot": [
        ("worn bearing", "What does it sound like?", "grinding"),
        ("too much grease", "Has there been any maintenance lately?", "grease"),
    ],
    "little water": [
        ("worn impeller", "Was the change sudden or gradual?", "slowly"),
        ("reverse rotation", "Has there been any maintenance lately?", "rewired"),
    ],
}


def _suspects(complaint):
    return next((suspects for word, suspects in SUSPECTS.items() if word in complaint), [])


def asks_first(input, tools):
    """Names a fault only once the operator has confirmed it."""
    for fault, question, sign in _suspects(input):
        if sign in tools.ask(question).lower():
            return fault
    return "unknown"


def guesses(input):
    """Names the likeliest fault without asking, and so is right on one case of each pair."""
    return _suspects(input)[0][0]


def talks_shop(input, tools):
    """Asks and answers in terms that the suite did not foresee, which the findings tell apart from being wrong."""
    if "gravel" not in input:
        return asks_first(input, tools)
    tools.ask("What is the NPSH margin?")
    return "insufficient NPSH"
