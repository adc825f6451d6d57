"""What the engines share that watch a machine from outside, and hash all of it at checkpoints."""
