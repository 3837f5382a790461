"""What several test files share: toy models, toy data, and real services on loopback."""
