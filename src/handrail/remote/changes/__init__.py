"""Programs that run on the hosts, under their own Python: 3.6 or later, standard library only."""
