"""What every fitted model can do besides labelling: be stored, and score anomalies."""
