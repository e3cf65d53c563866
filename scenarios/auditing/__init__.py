"""Look for evidence against a security claim. docs/security.md says how."""
