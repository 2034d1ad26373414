import asyncio
import socket

from tickstate.broker import broker_client


async def test_a_socket_that_closes_with_a_write_pending_logs_no_error(caplog):
    paho = broker_client("mqtt://127.0.0.1")._client
    with socket.socket() as lost:
        paho.on_socket_register_write(paho, None, lost)
    await asyncio.sleep(0)
    assert not caplog.records
