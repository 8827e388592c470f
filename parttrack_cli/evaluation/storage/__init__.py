"""What the store keeps, and how: records, their bytes, transactions, and the way back to the frames."""
