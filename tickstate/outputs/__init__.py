"""HTTP and WebSocket, MQTT and Prometheus. None of them can slow the engine."""
