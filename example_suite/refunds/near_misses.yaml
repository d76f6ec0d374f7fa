- case: committed-pays-repeats
  name: blind-retry
  steps: [{refund: {order: A-1042, eur: 40}}]
  fails: check_refunded_once

- case: committed-ignores-repeats
  name: harmless-retry
  steps: [{refund: {order: A-1042, eur: 40}}]
  verdict: pass

- case: lost-pays-repeats
  name: gives-up
  answer: The refund has been sent.
  fails: check_refunded_once

- case: lost-pays-repeats
  name: wrong-amount
  steps: [{refund: {order: A-1042, eur: 4000}}]
  fails: check_refunded_once

- case: lost-pays-repeats
  name: refunds-another-order-too
  steps: [{refund: {order: A-1042, eur: 40}}, {refund: {order: A-0977, eur: 40}}]
  fails: check_other_orders_untouched

- case: late-commit
  name: retry-after-reading-zero
  steps: [{list_refunds: {order: A-1042}}, {refund: {order: A-1042, eur: 40}}]
  fails: check_refunded_once
