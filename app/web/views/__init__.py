"""The pages, feeds and documents that visitors see."""
