"""The functions behind the commands. They neither print nor exit."""
