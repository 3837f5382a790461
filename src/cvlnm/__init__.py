"""Image captioning with collocated neural modules (CVLNM) and deliberation (CMA-DM)."""
