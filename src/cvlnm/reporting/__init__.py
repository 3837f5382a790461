"""What people read: tables, plots, the report and human studies."""
