"""One `Report` as terminal text, Markdown, JSON or HTML."""
