"""Spans, charts and linear programs, which know nothing of bandits."""
