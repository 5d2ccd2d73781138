"""The networks, as pure Flax modules, and the surgery between them."""
