"""The user's own captures, in folders or listed in a manifest."""
