"""Relations take a table's columns to the variables that are free to vary, and say which rows keep its rules."""
