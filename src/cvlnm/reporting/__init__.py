"""What people read: printed tables, and human studies."""
