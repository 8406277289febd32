"""An environment in other tools' formats."""
