"""How much an agent in another process may send."""

MAX_REPLY = 16 * 2**20
TOO_LONG = f"the reply is longer than the limit of {MAX_REPLY // 2**20} MiB"
