"""Structure carried from trial to trial: short-term memory."""
