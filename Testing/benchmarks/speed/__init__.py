"""Time and memory of every feature, and the speed targets as ratios to peers."""
