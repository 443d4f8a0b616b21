"""Where copies of robots.txt outlive a run. Every call here blocks, so none is made on the reactor."""
