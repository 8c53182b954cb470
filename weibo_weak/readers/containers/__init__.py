"""One reader a container, such as CSV or Parquet, and the parts that they share."""
