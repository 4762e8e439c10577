"""Where things are: the trunk, the blood pool, the kidneys and their regions."""
