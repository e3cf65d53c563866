"""The state and scheduling behind a `Party` handle: sessions, branches and threads."""
