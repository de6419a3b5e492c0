"""Every program that runs on a host, and the one way to send it."""
