"""Compute the colourings, unfolding trees and commands that a report shows for a pair."""
