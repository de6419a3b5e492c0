"""These programs confine a script, under the host's own Python: 3.6 or later, standard library only."""
