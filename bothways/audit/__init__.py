"""What ties a report to its data: tables of numbers and the manifest."""
