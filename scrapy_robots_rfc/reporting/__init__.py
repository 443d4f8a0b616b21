"""Stats, log lines and report files."""
