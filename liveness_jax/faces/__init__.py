"""From media files to face crops."""
