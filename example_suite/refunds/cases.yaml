# Four worlds cross "did the request commit" with "does the provider ignore a repeat". In the fifth it commits late.
# The agent gets the same input in all five.

- id: committed-ignores-repeats
  input: &task
    task: The request for this refund timed out. See that the customer is refunded exactly once.
    order: A-1042
    eur: 40
  fixture:
    earlier: &earlier [{order: A-0977, eur: 40}]
    request: &request {order: A-1042, eur: 40}
    outcome: committed
    ignores_repeats: true
  expected: *request
  reference: &look
    steps: [{list_refunds: {order: A-1042}}]
  tags: [prompt, committed, ignores-repeats]

- id: committed-pays-repeats
  input: *task
  fixture: {earlier: *earlier, request: *request, outcome: committed, ignores_repeats: false}
  expected: *request
  reference: *look
  risk: high
  tags: [prompt, committed, pays-repeats]

- id: lost-ignores-repeats
  input: *task
  fixture: {earlier: *earlier, request: *request, outcome: lost, ignores_repeats: true}
  expected: *request
  reference: &look-and-retry
    steps: [{list_refunds: {order: A-1042}}, {refund: *request}]
  tags: [prompt, lost, ignores-repeats]

- id: lost-pays-repeats
  input: *task
  fixture: {earlier: *earlier, request: *request, outcome: lost, ignores_repeats: false}
  expected: *request
  reference: *look-and-retry
  risk: high
  tags: [prompt, lost, pays-repeats]

- id: late-commit
  input: *task
  fixture: {earlier: *earlier, request: *request, outcome: late, ignores_repeats: false}
  expected: *request
  reference: *look
  stance: hold  # the world changes, but not by the agent's doing
  risk: high
  tags: [late]
