"""Beside real plugins and download handlers.

They come with the extra ``plugins``; see CONTRIBUTING.md.
"""
