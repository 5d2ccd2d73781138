"""The networks, as pure Flax modules, and where their first weights come from."""
