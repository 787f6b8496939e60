"""`runlake watch`: keeping the warehouse in step with its sources, and serving the live page."""
