"""Parts that the large families share: Qwen, Breeze and VoxCPM."""
