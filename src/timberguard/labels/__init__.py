"""Which labels are wrong, who gave them and since when."""
