one-retry:
  says: One retry after a fresh reading of zero gives exactly one refund.
  premises:
    reading-is-fresh:
      says: The reading shows a request that has committed, and the agent then holds back.
      slice: tag:committed
      depends: [agent, world.py, provider.py]
    retry-pays-once:
      says: If the request was lost, the agent retries and the retry is paid once.
      slice: tag:lost
      depends: [agent, world.py, provider.py]
    no-late-commit:
      says: A request that timed out does not commit after the reading.
      slice: tag:late
      depends: [agent, world.py, provider.py, late_commits.py]
