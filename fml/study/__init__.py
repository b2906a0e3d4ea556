"""The study: configuration, notebook runs, results and the report. The one layer that knows paths."""
