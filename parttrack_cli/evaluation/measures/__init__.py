"""Each benchmark's scoring rules, and the measures that they use."""
