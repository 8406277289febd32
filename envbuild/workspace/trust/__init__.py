"""What a matrix may do to this machine: nothing outside its folder, until the user trusts it."""
