"""Which execution algorithm did best, from a file of past orders."""
