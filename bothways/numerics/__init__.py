"""Linear algebra, optimisers and samplers. They know nothing of regression."""
