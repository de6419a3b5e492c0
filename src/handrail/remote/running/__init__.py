"""What runs on a host, as opposed to its files: seeing what a change did to it, and putting it back."""
