"""Coverage-guided fuzzing of the parsers. Run it with ``make fuzz``."""
