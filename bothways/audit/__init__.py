"""What ties a report to its data, and the comparisons that show whether it still follows from them."""
