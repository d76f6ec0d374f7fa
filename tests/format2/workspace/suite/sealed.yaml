world: workspace
verifier: verifier.py
gate: {floors: {all: 1}, trials: 1}
audit: {accept: {constant: There is one case.}}
