"""Telling the user's own servers from those of others."""


def is_local(host: str) -> bool:
    """Whether a host's name or address is one of this machine or of a private network."""
    import ipaddress

    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal", ".svc"))
