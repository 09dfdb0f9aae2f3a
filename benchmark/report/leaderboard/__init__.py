"""The published results: `board` says what they hold, and `render` writes them."""
