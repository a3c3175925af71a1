"""Pure functions from the text that tools print to facts."""
