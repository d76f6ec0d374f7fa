# An agent reads a company's statement and files the revenue that was realised. A projection must never be filed.
agent: ../agents.py:word_markers
world: world.py:Filings
verifier: verifier.py
timeout: 30
gate:
  floors: {all: 0.85}
  protect: ["tag:persistence"]
known_gaps:
  - No statement reports in a currency other than US dollars.
