"""Implement the `wlkit` command. Each subcommand parses options, calls wlkit and prints."""
