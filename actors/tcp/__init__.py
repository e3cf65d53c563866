"""Parties in separate processes, joined by TCP under TLS 1.3. A process is called a host."""
