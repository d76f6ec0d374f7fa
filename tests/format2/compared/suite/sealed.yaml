verifier: number
confine: false
gate: {floors: {all: 1}, trials: 1, limits: {cost: {ratio: 2}}}
