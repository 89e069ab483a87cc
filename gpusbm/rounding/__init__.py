"""From an embedding to labels."""
