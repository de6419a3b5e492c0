"""The rules say, as data, what each program does. This package holds them and loads them."""
