"""Ranks ISAs, orders rules, and selects the kernel for a call."""
