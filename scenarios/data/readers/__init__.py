"""One reader for each file format. Each returns a `Sheet` of unconverted cells."""
