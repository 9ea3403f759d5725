"""Running users' code: each copy in a scope of its own, which notes the files that it reads."""
