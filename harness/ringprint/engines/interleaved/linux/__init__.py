"""The Linux guest that runs a command: its kernel, its launcher and the command's files."""
