"""The files that admixprs writes in order to read them again."""
