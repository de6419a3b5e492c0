"""Playbooks and reports, made from what the store holds."""
