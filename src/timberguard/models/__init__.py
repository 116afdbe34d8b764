"""Our own trees and forests, and the fitting of any other classifier."""
