"""Tables: label files, tables of numbers and Parquet.

A table is read in three steps:

1. `text_files`, `parquet` or `frames` loads it as a `Sheet` of columns.
2. `roles.decide_roles` gives each column a role. It asks `image_columns`, `split_columns`, `label_columns`,
   `subjects` and `feature_columns` in turn, and each chooses among the columns that are left.
3. `label_files.as_dataset` makes an item of each row.
"""
