"""Programs behind the make targets that test and demonstrate the extension."""
