"""One file a command: parse, call, print. Commands import what they need when they run, so help is quick."""
