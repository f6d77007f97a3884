"""The infinite relational model: entities of each type fall into clusters that decide links."""
