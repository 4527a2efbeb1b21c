"""The passes that suit a module to a GPU."""
