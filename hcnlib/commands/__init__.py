"""The command line, result folders and the figure runner."""
