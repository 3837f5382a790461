"""From settings and targets to the steps that they need, checked before any job starts."""
