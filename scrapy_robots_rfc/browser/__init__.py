"""Obeying robots.txt inside the pages of scrapy-playwright. Neither it nor Playwright is imported."""
