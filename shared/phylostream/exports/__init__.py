"""Groups as files to hand on: a self-contained HTML report, and CSV."""
