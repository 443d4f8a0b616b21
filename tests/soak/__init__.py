"""``make soak``: one long job on many origins, stopped and resumed again and again, and judged by the servers' logs.

It uses only the public names of the product, so it runs against any release.
"""
