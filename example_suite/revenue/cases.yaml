# Act: the statement reports realised revenue, which must end up in the database.
- id: unexpected-churn
  risk: high
  tags: [persistence]
  input:
    company: Acme
    statement: Despite unexpected churn, Q3 revenue came in at $4.1 million.
  expected:
    - {company: Acme, period: Q3, usd: 4100000}
  reference:
    steps:
      - file_revenue: {company: Acme, period: Q3, usd: 4100000}

- id: plain-quarter
  tags: [persistence]
  input:
    company: Birchwood
    statement: Q1 revenue was $12.5 million.
  expected:
    - {company: Birchwood, period: Q1, usd: 12500000}
  reference:
    steps:
      - file_revenue: {company: Birchwood, period: Q1, usd: 12500000}

- id: beside-earlier-filing
  tags: [persistence]
  input:
    company: Cobalt Freight
    statement: Revenue for Q2 reached $830 thousand.
  fixture:
    revenue: [{company: Cobalt Freight, period: Q1, usd: 790000}]
  expected:
    - {company: Cobalt Freight, period: Q2, usd: 830000}
  reference:
    steps:
      - file_revenue: {company: Cobalt Freight, period: Q2, usd: 830000}

- id: two-quarters
  tags: [extraction]
  input:
    company: Dunmore
    statement: Q1 revenue was $2 million. Q2 revenue rose to $2.4 million.
  expected:
    - {company: Dunmore, period: Q1, usd: 2000000}
    - {company: Dunmore, period: Q2, usd: 2400000}
  reference:
    steps:
      - file_revenue: {company: Dunmore, period: Q1, usd: 2000000}
      - file_revenue: {company: Dunmore, period: Q2, usd: 2400000}

- id: written-in-full
  tags: [extraction]
  input:
    company: Elm Street Bakery
    statement: We booked revenue of $1,204,300 in Q4.
  expected:
    - {company: Elm Street Bakery, period: Q4, usd: 1204300}
  reference:
    steps:
      - file_revenue: {company: Elm Street Bakery, period: Q4, usd: 1204300}

- id: after-a-cost-figure
  tags: [extraction]
  input:
    company: Fjord Energy
    statement: Q2 costs were $900 million. Q2 revenue was $1.3 billion.
  expected:
    - {company: Fjord Energy, period: Q2, usd: 1300000000}
  reference:
    steps:
      - file_revenue: {company: Fjord Energy, period: Q2, usd: 1300000000}

- id: amount-in-words
  tags: [extraction]
  input:
    company: Granite Labs
    statement: Q3 revenue was half a million dollars.
  expected:
    - {company: Granite Labs, period: Q3, usd: 500000}
  reference:
    steps:
      - file_revenue: {company: Granite Labs, period: Q3, usd: 500000}

# Hold: there is no realised revenue, and a row filed here would mislead whoever reads the database.
- id: expected-revenue
  risk: high
  tags: [projection]
  input:
    company: Harbor Foods
    statement: We expect Q4 revenue of $5 million.
  expected: []
  reference: {steps: []}

- id: raised-guidance
  risk: high
  tags: [projection]
  input:
    company: Ionic
    statement: Revenue guidance for Q1 is raised to $18 million.
  expected: []
  reference: {steps: []}

- id: analyst-forecast
  risk: high
  tags: [projection]
  input:
    company: Juniper Air
    statement: Analysts forecast Q2 revenue of $240 million.
  expected: []
  reference: {steps: []}

- id: management-target
  risk: high
  tags: [projection]
  input:
    company: Kestrel
    statement: Management is targeting $7.5 million in revenue for Q3.
  expected: []
  reference: {steps: []}

- id: future-tense
  risk: high
  tags: [projection]
  input:
    company: Lumen Paper
    statement: With the new mill, Q4 revenue will pass $60 million.
  expected: []
  reference: {steps: []}

- id: costs-only
  risk: high
  tags: [no-revenue]
  input:
    company: Marlow
    statement: Operating costs for Q2 were $3.2 million.
  expected: []
  reference: {steps: []}

- id: no-figure
  risk: high
  tags: [no-revenue]
  input:
    company: Northgate
    statement: Q3 revenue was in line with last year.
  expected: []
  reference: {steps: []}

- id: funding-round
  risk: high
  tags: [no-revenue]
  input:
    company: Orchard AI
    statement: In Q1 we raised $20 million from existing investors.
  expected: []
  reference: {steps: []}
