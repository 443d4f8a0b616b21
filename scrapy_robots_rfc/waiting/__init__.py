"""May this request go now? Start at ``tickets.py``. Nothing here knows where a site's rules come from."""
