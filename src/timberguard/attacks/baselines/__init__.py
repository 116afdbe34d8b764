"""Quick attacks that fit no model of the victim's: the yardsticks for the others."""
