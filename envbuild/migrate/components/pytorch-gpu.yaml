# It differed only in having no table of releases.
versions: []
