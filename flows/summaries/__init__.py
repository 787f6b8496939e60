"""Filling `curve_summaries`. Its definition is `sql/summaries/summaries_from_points.sql`.

That query is too slow for every run of every ingest. So a worker picks a batch's reward points (`points`) and reduces
each curve in numpy (`curve`). The query serves for the few runs that need more than their own rows (`redo`).
"""
