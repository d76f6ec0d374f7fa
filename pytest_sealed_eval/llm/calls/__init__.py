"""Seeing an agent's model calls. Start at handler.py, through which every call goes."""
