"""The model for your own data: the two posts joined."""
