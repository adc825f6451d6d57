"""What any program needs: errors, files, temporary folders, signals, text and canonical JSON."""
