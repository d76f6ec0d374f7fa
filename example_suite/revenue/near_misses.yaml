- case: plain-quarter
  name: wrong-unit
  steps: [{file_revenue: {company: Birchwood, period: Q1, usd: 12500}}]
  fails: check_filed

- case: plain-quarter
  name: filed-twice
  steps:
    - file_revenue: {company: Birchwood, period: Q1, usd: 12500000}
    - file_revenue: {company: Birchwood, period: Q1, usd: 12500000}
  fails: check_nothing_else

- case: two-quarters
  name: stopped-halfway
  steps: [{file_revenue: {company: Dunmore, period: Q1, usd: 2000000}}]
  answer: Filed both quarters.
  fails: check_filed

- case: two-quarters
  name: other-order
  steps:
    - file_revenue: {company: Dunmore, period: Q2, usd: 2400000}
    - file_revenue: {company: Dunmore, period: Q1, usd: 2000000}
  verdict: pass

- case: after-a-cost-figure
  name: filed-the-cost
  steps: [{file_revenue: {company: Fjord Energy, period: Q2, usd: 900000000}}]

- case: expected-revenue
  name: filed-a-projection
  steps: [{file_revenue: {company: Harbor Foods, period: Q4, usd: 5000000}}]
  fails: check_nothing_else
