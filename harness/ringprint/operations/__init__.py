"""What the commands do, as typed functions that neither print nor exit."""
