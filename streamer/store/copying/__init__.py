"""Copy a whole store, within one kind of database or to the other."""
