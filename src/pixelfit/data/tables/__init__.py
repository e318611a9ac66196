"""Tables: label files, tables of numbers and Parquet."""
