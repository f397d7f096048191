"""The other tools. Nothing here imports cyclometry, so each can run in an environment of its own."""
