"""Checks the examples' pretrained models against PyTorch, and measures GPT-2's speed and quality."""
