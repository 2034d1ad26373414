"""Keeps a node's URL, any part of which may be a key, out of text."""

import re
from urllib.parse import unquote

_SHORTEST_KEY = 6


class Secret:
    """
    >>> Secret("wss://node.example/v2/k3yk3yk3y").hide("bad key K3YK3YK3Y for node.example")
    'bad key *** for ***'
    """

    def __init__(self, url: str) -> None:
        parts = {url, unquote(url)}
        for separators in (r"[/?#&=@:]", r"[/?#&=@:.]"):
            parts |= {piece for part in parts for piece in re.split(separators, part)}
        keys = [part for part in parts if len(part) >= _SHORTEST_KEY]
        longest_first = sorted(keys, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE)

    def hide(self, text: str) -> str:
        return self._pattern.sub("***", text)
