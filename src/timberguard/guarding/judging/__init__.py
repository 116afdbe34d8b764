"""From the remembered rows and the answers to what is held."""
