"""One reader for each data set: from the config's `data` section to an `Index`."""
