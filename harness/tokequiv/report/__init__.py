"""The report and its renderers, which read the report and nothing else."""
