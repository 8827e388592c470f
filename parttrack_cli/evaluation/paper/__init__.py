"""The paper's printed figures and experiments, and the check against our reference."""
