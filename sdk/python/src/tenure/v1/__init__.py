"""The generated messages and stubs of every Tenure service."""
