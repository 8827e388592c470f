"""`plus-sam`: `plus` steers a small crop, on which SAM 2.1 measures the extent of the target."""
