"""Scripts for developing ortgo. Run them from the repository's root: python -m tools.FOLDER.NAME."""
