"""Telling the user's own servers from those of others."""

_OF_PROVIDERS = """
    api.openai.com api.anthropic.com generativelanguage.googleapis.com api.mistral.ai api.groq.com api.x.ai
    api.deepseek.com api.together.xyz api.cohere.com openrouter.ai
"""


def is_of_provider(host: str) -> bool:
    """Whether a host is a public API on which no user can decide what a model's name stands for."""
    return host in _OF_PROVIDERS.split()


def is_local(host: str) -> bool:
    """Whether a host's name or address is one of this machine or of a private network."""
    import ipaddress

    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal", ".svc"))
