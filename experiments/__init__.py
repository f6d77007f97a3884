"""Case studies, published data sets, the report and the command line."""
