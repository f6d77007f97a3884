"""CrossCat: a table's columns fall into views, and each view clusters the rows in its own way."""
