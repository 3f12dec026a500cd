"""The likelihood of a model with group terms in any family, with the group effects integrated out."""
