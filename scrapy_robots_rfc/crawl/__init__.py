"""What every part of a crawl shares. Start at ``context.py``."""
