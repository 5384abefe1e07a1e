"""Bytecode and feedback to an SSA graph, for both tiers and all models."""
