"""report.html: one page that works offline, built from a result folder alone."""
