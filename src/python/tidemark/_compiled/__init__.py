"""Carries a plan into torch.compile's graphs, as tags that tell its partitioner what to recompute."""
