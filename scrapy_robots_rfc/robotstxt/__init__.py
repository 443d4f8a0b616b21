"""What does this site's robots.txt say? Start at ``cache.py``. Nothing here knows when a request may go."""
