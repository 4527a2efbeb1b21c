"""A regular package, so that the tests find it before the one that GPflow installs."""
