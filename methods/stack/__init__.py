"""Stack: unlike models, combined on held-out environments. docs/stack.md gives the recipe."""
