"""py-spy, which samples a Python program from outside, and so finds the exact line."""
