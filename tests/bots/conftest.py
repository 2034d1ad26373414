# These run inside the bots' environments, so the search for doctests must not import them.
collect_ignore = ["inside"]
