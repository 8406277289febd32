"""One module for each command, named after it.

Each module defines EXAMPLE, and either a `command` function or a `group` of subcommands. `app.GROUPS`
lists them.
"""
