"""What users call: `simulate`, its grids and specs, traces, and the checks of their own code."""
