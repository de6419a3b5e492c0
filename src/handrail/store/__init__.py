"""What outlasts a server: requests, changes and the audit log."""
