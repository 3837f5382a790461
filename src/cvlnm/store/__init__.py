"""The keyed store: its steps, their records, and the frame around each job that makes one."""
