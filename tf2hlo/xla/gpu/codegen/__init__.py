"""What every GPU kernel is written with, down to PTX."""
