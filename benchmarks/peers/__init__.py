"""The same trial as a careful user of other libraries writes it."""
