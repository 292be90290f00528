"""The outcomes table: reading, validation and pairing."""
