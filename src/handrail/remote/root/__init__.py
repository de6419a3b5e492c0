"""This program helps a login to become root."""
