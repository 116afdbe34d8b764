"""Our own trees and forests, and the one that stands in for a user's model."""
