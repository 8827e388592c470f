"""All that is special to Yao et al.'s paper: its printed figures, experiments, tables and figures."""
