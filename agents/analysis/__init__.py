"""What a position or a policy is worth: advice and best responses."""
