"""Comparators: the best action in hindsight, or the best sequence of them."""
