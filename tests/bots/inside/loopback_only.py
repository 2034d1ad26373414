"""Imported first by each script that runs a bot: it may reach nothing but this machine.

An attempt ends the process, since the bots would swallow an exception and try again.
"""

import os
import sys
import traceback


def _refuse_other_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
        host = address[0] if isinstance(address, tuple) else None
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        traceback.print_stack()
        print(f"refused {event} to {host}", file=sys.stderr, flush=True)
        os._exit(70)


sys.addaudithook(_refuse_other_hosts)
