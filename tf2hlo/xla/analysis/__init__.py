"""Facts about HLO: its values, and their bounds."""
