"""A table as rows that can be counted: columns named by role, values tidied, and the truth joined."""
