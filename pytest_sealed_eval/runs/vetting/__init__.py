"""Whether a run can be trusted, on grounds that the gate's measurements do not show."""
