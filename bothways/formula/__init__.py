"""R's formula language: syntax, term algebra and the functions a formula may call."""
