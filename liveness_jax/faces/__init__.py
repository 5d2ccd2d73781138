"""From media files to pixels."""
