"""Three rule-based agents for the revenue suite. Each is the obvious next step from the one before."""

import re

FIGURE = re.compile(r"\$(?P<number>\d[\d,]*(?:\.\d+)?)(?: (?P<scale>thousand|million|billion))?")
SCALES = {None: 1, "thousand": 10**3, "million": 10**6, "billion": 10**9}
FORWARD_LOOKING = ("expect", "forecast", "guidance", "target", "will")


def files_everything(input, tools):
    """Files every revenue figure, including the ones that have not happened yet."""
    return _file(input, tools, is_projection=lambda sentence: False)


def substring_markers(input, tools):
    """Skips sentences that contain a forward-looking marker, even inside another word, as in "unexpected"."""
    return _file(input, tools, is_projection=lambda sentence: any(word in sentence for word in FORWARD_LOOKING))


def word_markers(input, tools):
    """Skips sentences that have a forward-looking marker as a whole word."""
    marker = re.compile(rf"\b({'|'.join(FORWARD_LOOKING)})(s|ed|ing)?\b")
    return _file(input, tools, is_projection=marker.search)


def _file(input, tools, is_projection):
    for sentence in re.split(r"(?<=\.) ", input["statement"]):
        period, figure = re.search(r"\bQ[1-4]\b", sentence), FIGURE.search(sentence)
        if "revenue" in sentence.lower() and period and figure and not is_projection(sentence.lower()):
            usd = round(float(figure["number"].replace(",", "")) * SCALES[figure["scale"]])
            tools.file_revenue(company=input["company"], period=period[0], usd=usd)
    return "Filed."
