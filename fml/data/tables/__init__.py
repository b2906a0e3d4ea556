"""Tables as people save them: delimited text, Parquet and spreadsheets."""
