"""The commands, a module for each group. cli/app.py lists them."""
