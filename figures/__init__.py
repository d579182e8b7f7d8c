"""`make figures`: redraws the sources' experiments, and checks each against its expected values."""
