"""Facts about HLO: its validity, its values, and their bounds."""
