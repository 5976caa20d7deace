"""The harness for Delta tables. The modules beside this package are for Iceberg, or for both."""
