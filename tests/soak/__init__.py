"""``make soak``: one long job on many origins, stopped and resumed again and again.

``world`` makes the sites from a seed, and ``server`` serves them and logs each request.
``runs`` starts the ``spider`` once for each run of the job. In the end ``audit`` judges
the job by the server's log. ``faults`` breaks the package, to show that this works.

Apart from ``faults``, the soak uses only the package's public names, so it runs against
any release.
"""
