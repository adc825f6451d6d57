"""Record a parallel program on QEMU, replay it, and verify the replay by Merkle fingerprint."""
