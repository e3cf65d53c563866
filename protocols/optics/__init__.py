"""OPTICS over encrypted data: client-server, as published, and outsourced to two servers."""
